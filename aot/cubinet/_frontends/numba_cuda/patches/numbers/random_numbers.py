"""Keep Numba's random numbers inside their ranges. Every other draw stays as it is."""

import math
import sys
from typing import Any

from numba.cuda.types import float32, float64, int64, uint64

_BELOW_ONE = 1 - 2.0**-24
_LEAST = 2.0**-53  # the step between uniform draws


def install() -> None:
    # Importing that module takes long, and a kernel that uses it has done so.
    if (numbas := sys.modules.get("numba.cuda.random")) is None:
        return
    uniform = numbas.xoroshiro128p_uniform_float32

    def to_unit(x: Any) -> Any:
        """Numba's rounds one draw in 2**25 up to 1."""
        return min(float32((uint64(x) >> 11) * _LEAST), float32(_BELOW_ONE))

    def normal_of(kind: Any) -> Any:
        def normal(states: Any, index: Any) -> Any:
            """The Box-Muller transform. Numba's is infinite for a draw of 0."""
            radial = max(uniform(states, int64(index)), float32(_LEAST))
            angle = kind(math.tau) * uniform(states, int64(index))
            return math.sqrt(kind(-2) * math.log(radial)) * math.cos(angle)

        return normal

    for dispatcher, function in (
        (numbas.uint64_to_unit_float32, to_unit),
        (numbas.xoroshiro128p_normal_float32, normal_of(float32)),
        (numbas.xoroshiro128p_normal_float64, normal_of(float64)),
    ):
        dispatcher.py_func = function
        vars(dispatcher).pop("_CUDATypingContext__dispatcher", None)  # made from Numba's function
