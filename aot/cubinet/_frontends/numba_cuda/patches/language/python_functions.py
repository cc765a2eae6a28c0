"""Python's own functions that people use in kernels, and that Numba lacks for a GPU.

Each function here is an overload: given types, it returns the code for them, or None.
"""

import math
from typing import Any

import numpy as np
from numba.cuda import types
from numba.cuda.extending import overload

_WIDE_REALS = types.float32, types.float64


def install() -> None:
    for function, code in (
        (any, _any), (all, _all), (reversed, _reversed), (math.log, _log),
        (math.hypot, _hypot), (math.isclose, _isclose), (math.gcd, _gcd), (math.lcm, _lcm),
    ):  # fmt: skip
        overload(function, strict=False)(code)  # or the annotations would have to match


def _is_row(kind: Any) -> bool:
    is_sequence = isinstance(kind, types.UniTuple) or getattr(kind, "ndim", None) == 1
    return is_sequence and isinstance(kind.dtype, types.Number | types.Boolean)


def _reals(*kinds: Any) -> bool:
    return all(kind in _WIDE_REALS or isinstance(kind, types.Integer) for kind in kinds)


def _any(items: Any) -> Any:
    def some(items: Any) -> bool:
        for each in items:  # noqa: SIM110
            if each:
                return True
        return False

    return some if _is_row(items) else None


def _all(items: Any) -> Any:
    def every(items: Any) -> bool:
        for each in items:  # noqa: SIM110
            if not each:
                return False
        return True

    return every if _is_row(items) else None


def _reversed(items: Any) -> Any:
    def backwards(items: Any) -> Any:
        step = items.step
        return range(items.start + (len(items) - 1) * step, items.start - step, -step)

    if isinstance(items, types.RangeType):
        return backwards if items.dtype.signed else None
    return (lambda items: items[::-1]) if isinstance(items, types.Array | types.BaseTuple) else None


def _log(x: Any, base: Any) -> Any:
    return (lambda x, base: math.log(x) / math.log(base)) if _reals(x, base) else None


def _hypot(x: Any, y: Any, z: Any) -> Any:
    return (lambda x, y, z: math.hypot(math.hypot(x, y), z)) if _reals(x, y, z) else None


def _isclose(a: Any, b: Any, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> Any:
    def compare(a: Any, b: Any, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> Any:
        x, y = np.float64(a), np.float64(b)
        if math.isinf(x) or math.isinf(y):
            return x == y
        return abs(x - y) <= max(rel_tol * max(abs(x), abs(y)), abs_tol)

    return compare if _reals(a, b) else None


def _widened(ufunc: Any, *kinds: Any) -> Any:
    """A ufunc of two integers in 64 bits, as the rest of a kernel's arithmetic is."""
    if not all(isinstance(kind, types.Integer) for kind in kinds):
        return None
    first, second = (kind if kind == types.uint64 else types.int64 for kind in kinds)
    common = types.uint64 if types.uint64 in kinds else types.int64
    return lambda a, b: ufunc(common(abs(first(a))), common(abs(second(b))))


def _gcd(a: Any, b: Any) -> Any:
    return _widened(np.gcd, a, b)


def _lcm(a: Any, b: Any) -> Any:
    return _widened(np.lcm, a, b)
