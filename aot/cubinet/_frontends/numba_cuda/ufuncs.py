"""Recognise the kernels that Numba writes for ufuncs."""

from types import FunctionType
from typing import Any


def ufunc_behind(dispatcher: Any) -> FunctionType | None:
    """The author's function, if Numba has written this kernel around one, as for `@vectorize`."""
    function = dispatcher.py_func
    generated = "__core__" in function.__code__.co_names and "__cuda__" in function.__globals__
    return getattr(function.__globals__.get("__core__"), "py_func", None) if generated else None
