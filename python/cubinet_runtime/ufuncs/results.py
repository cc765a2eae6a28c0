"""Give results the kind of array that the inputs have."""

from __future__ import annotations

import sys

from ..allocation import allocate
from .operands import ARRAY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .operands import Operand


def library_of(value: object) -> str:
    """The package of its class, or of the nearest base class that is a known library's."""
    packages = [str(base.__module__).partition(".")[0] for base in type(value).__mro__]
    known = [name for name in packages if name in ("torch", "cupy", "jax", "jaxlib", "numpy")]
    return (known or packages)[0].removesuffix("lib")


def model_among(values: Sequence[Any], operands: Sequence[Operand]) -> int | None:
    """Which to allocate like: the first array on a GPU, else one that is not NumPy's, else any."""
    arrays = [at for at, each in enumerate(operands) if each.kind == ARRAY]
    return min(
        arrays,
        key=lambda at: (operands[at].on_host, library_of(values[at]) == "numpy"),
        default=None,
    )


def maker(like: object, own: Operand | None, wanted: Operand) -> Callable[[Any], Any]:
    """What makes an array in C order from any model with the class and layout of `like`."""
    shape, dtype = wanted.shape, wanted.dtype
    if own is None:  # only scalars are given
        try:
            nothing = __import__("numpy").empty(0)
        except ImportError:
            nothing = None
        return lambda _: allocate(nothing, shape, dtype)
    torch = sys.modules.get("torch")
    alike = (own.dtype, own.shape, own.strides) == (dtype, shape, wanted.strides)
    if alike and torch and type(like) is torch.Tensor and hasattr(torch, "empty_like"):
        return torch.empty_like  # type: ignore[no-any-return]
    return lambda model: allocate(model, shape, dtype)


def finisher(like: object, scalar: bool) -> Callable[[Any], Any] | None:
    """What turns an array from `maker` into the result, if it is not that already.

    With `scalar`, the array has no axes, and the result is what that library's `sum` gives.
    """
    library = library_of(like)
    if library == "jax":  # which has no arrays to write to
        return sys.modules["jax"].dlpack.from_dlpack  # type: ignore[no-any-return]
    return _on_host if scalar and library not in ("torch", "cupy") else None


def _on_host(array: Any) -> Any:
    if not hasattr(array, "copy_to_host"):
        return array[()]
    found = array.copy_to_host()
    if stream := array.stream:  # Numba's copy does not wait for that
        getattr(stream, "synchronize", lambda: None)()
    return found[()]
