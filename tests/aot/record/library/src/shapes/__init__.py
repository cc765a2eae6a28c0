"""A library that was written for Numba's JIT, and knows nothing of cubinet."""

from . import options

options.OFFSET = 100
