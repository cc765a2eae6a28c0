"""Compile what Numba gets wrong or refuses without need. See docs/reference/differences.md.

dead_code        keeps stores
copied_code      keeps each barrier single
lifetimes        refuses memory that is used after its end, and stores to constants
alignment        packed records
shapes           constant expressions as shapes, by way of `evaluation`
containers       constant lists, sets and dictionaries
constant_data    captured arrays of any size
recursion        calls of functions that are not finished yet
lambdas          line information for them
ufuncs           the loops that Numba has for a processor only
elementwise      assignments to slices, and ufuncs with an output, by way of `write_order`
array_functions  products, norms, sorting and others of NumPy's functions
python_functions `any`, `reversed`, `math.gcd` and others of Python's own
overloads        how such a function comes before Numba's
"""

from numba.cuda.descriptor import cuda_target

from . import (
    alignment,
    array_functions,
    constant_data,
    containers,
    copied_code,
    dead_code,
    elementwise,
    lambdas,
    lifetimes,
    python_functions,
    recursion,
    shapes,
    ufuncs,
)

_PARTS = (
    dead_code, copied_code, lifetimes, alignment, shapes, containers, constant_data, recursion,
    lambdas, ufuncs, elementwise, array_functions, python_functions,
)  # fmt: skip


def install() -> None:
    """Change Numba for the rest of this process."""
    cuda_target.target_context.refresh()
    for part in _PARTS:
        part.install()
    cuda_target.target_context.refresh()
