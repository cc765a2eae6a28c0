"""Correct Numba's arithmetic, conversions and intrinsics. See docs/reference/differences.md.

tables         how a correction takes the place of Numba's typing or lowering
arithmetic     integers and reals
complexes      complex numbers
narrow_floats  float16 and bfloat16
warps          shuffles, predicates and bit operations
atomics, printing, random_numbers
"""

from . import (
    arithmetic,
    atomics,
    complexes,
    narrow_floats,
    printing,
    random_numbers,
    tables,
    warps,
)


def install() -> None:
    """Change Numba for the rest of this process."""
    for part in (tables, arithmetic, complexes, narrow_floats, warps, atomics, printing):
        part.install()
    random_numbers.install()
