"""Jobs that take several launches, scratch memory or a grid of their own."""

import builtins
import math
from array import array
from typing import Any

from . import _kernels

Array = Any  # of any library that the launcher reads

# The kernels are compiled for these two: see device/reduce.py and device/scan.py.
BLOCK = 256
SCAN_TILE = 1024

MAX_BLOCKS = 1024  # enough to fill a GPU; threads loop over what is left


def sum(x: Array) -> int | float:
    """The sum of a vector. Floats are added in double precision; integers wrap at 64 bits."""
    return _reduce(_kernels.partial_sums, x)


def min(x: Array) -> int | float:
    """The least element of a vector, or NaN if it holds one."""
    if len(x) == 0:
        raise ValueError("min(): 'x' is empty, so it has no least element.")
    return _reduce(_kernels.partial_minima, x)


def max(x: Array) -> int | float:
    """The greatest element of a vector, or NaN if it holds one."""
    if len(x) == 0:
        raise ValueError("max(): 'x' is empty, so it has no greatest element.")
    return _reduce(_kernels.partial_maxima, x)


def cumsum(x: Array, out: Array) -> None:
    """Write the inclusive prefix sums of a vector to `out`, which may be `x` itself."""
    _scan_level(x, out, step=1)


def histogram(x: Array, low: float, high: float, counts: Array) -> None:
    """Add to the int64 `counts` how many elements of `x` fall in each of that many equal bins.

    As in NumPy, the last bin includes `high`, and NaN and values out of range are not counted.
    """
    if not 0 < high - low < math.inf:
        raise ValueError(f"histogram(): the range must be finite and rise, not ({low}, {high}).")
    if len(counts) == 0:
        raise ValueError("histogram(): 'counts' is empty, so there are no bins.")
    _kernels.count_bins[_blocks_for(x), BLOCK](x, low, high, counts)


def _reduce(kernel: Any, x: Array) -> int | float:
    # Host scratch suits every array library, and the result has to reach the host anyway.
    code = "q" if _holds_integers(x) else "d"
    partials = array(code, [0]) * _blocks_for(x)
    kernel[len(partials), BLOCK](x, partials)
    if len(partials) == 1:
        return partials[0]
    result = array(code, [0])
    kernel[1, BLOCK](partials, result)
    return result[0]


def _scan_level(x: Array, out: Array, step: int) -> None:
    tiles = builtins.max(1, math.ceil(len(x) // step / SCAN_TILE))
    _kernels.scan_tiles[tiles, BLOCK](x, out, step)
    if tiles > 1:
        _scan_level(out, out, step * SCAN_TILE)
        _kernels.join_tiles[tiles - 1, BLOCK](out, step)


def _blocks_for(x: Array) -> int:
    """Blocks for a kernel that loops over `x`, with work enough to repay each one's set-up."""
    return builtins.min(len(x) // (16 * BLOCK) + 1, MAX_BLOCKS)


def _holds_integers(x: Array) -> bool:
    if hasattr(x, "dtype"):
        return "int" in str(x.dtype)
    return memoryview(x).format[-1] in "lq"
