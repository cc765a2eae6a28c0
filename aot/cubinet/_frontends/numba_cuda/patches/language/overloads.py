"""Give a function code of ours, for the types that it accepts."""

from collections.abc import Callable
from typing import Any

from numba.cuda import types
from numba.cuda.descriptor import cuda_target
from numba.cuda.extending import overload


def overload_first(function: object, code: Callable[..., Any]) -> None:
    """Given types, `code` returns the code for them, or None to leave the call to Numba."""
    context = cuda_target.typing_context
    overload(function, strict=False)(code)  # or the annotations would have to match
    context.refresh()
    # Numba tries its own first, and some of those raise.
    *others, own = context._lookup_global(function).templates
    context._remove_global(function)
    context._insert_global(function, types.Function([own, *others]))
