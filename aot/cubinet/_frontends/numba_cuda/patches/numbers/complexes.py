"""Complex division, powers and square roots, with NumPy's results."""

import cmath
import math
import operator
import sys
from typing import Any

from numba.cuda import types
from numba.cuda.cpython import cmathimpl, numbers

from .tables import lower

_MOST_PRODUCTS = 100  # a whole exponent below this is applied by multiplication, which is exact
_LARGEST = {types.complex64: 3.4e38, types.complex128: sys.float_info.max}


def install() -> None:
    for division in (operator.truediv, operator.itruediv):
        lower(division, types.Complex, types.Complex, code=_divide)
    for kind in _LARGEST:
        lower(cmath.sqrt, kind, code=_square_root)
        for power in (operator.pow, operator.ipow, pow):
            lower(power, kind, kind, code=_power)
    numbers.complex_power_impl = _power  # for `np.power`


def _divide(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """Division by zero gives infinities, as that of reals does. Numba's ends the thread."""
    if context.error_model.raise_on_fp_zero_division:
        return numbers.complex_div_impl(context, builder, sig, args)

    def divide(top: complex, bottom: complex) -> complex:
        if bottom.real == 0 and bottom.imag == 0:
            return complex(top.real / abs(bottom.real), top.imag / abs(bottom.real))
        # Smith's method: scaling by the larger part keeps the products in range.
        if abs(bottom.real) < abs(bottom.imag):
            top, bottom = complex(top.imag, -top.real), complex(bottom.imag, -bottom.real)
        slope = bottom.imag / bottom.real
        size = bottom.real + bottom.imag * slope
        return complex((top.real + top.imag * slope) / size, (top.imag - top.real * slope) / size)

    return context.compile_internal(builder, divide, sig, args)


def _power(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """Numba's gives 0 whenever both real parts are 0, and `1j ** 2` is not quite -1."""
    kind = sig.return_type

    def power(base: Any, exponent: Any) -> Any:
        real, imag = exponent.real, exponent.imag
        if real == 0 and imag == 0:
            return kind(1)
        if base.real == 0 and base.imag == 0:
            return kind(0) if real > 0 else kind(complex(math.nan, math.nan))
        if imag == 0 and abs(real) < _MOST_PRODUCTS and real == math.floor(real):
            result, square, left = base, base, int(abs(real)) - 1
            while left:
                if left & 1:
                    result *= square
                left >>= 1
                square *= square
            return kind(1) / result if real < 0 else result
        radius, angle = abs(base), math.atan2(base.imag, base.real)
        size, turn = math.pow(radius, real), angle * real
        if imag != 0:
            size = math.exp(real * math.log(radius) - angle * imag)
            turn += imag * math.log(radius)
        return kind(complex(size * math.cos(turn), size * math.sin(turn) if turn else turn))

    return context.compile_internal(builder, power, sig, args)


def _square_root(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """Numba scales a huge number down, and then scales only the real part of its root back up."""
    (kind,), (value,) = sig.args, args
    part, limit = kind.underlying_float, _LARGEST[kind] / 4

    def scale_for(z: complex) -> Any:
        return part(0.5 if abs(z.real) > limit or abs(z.imag) > limit else 1)

    def scaled(number: Any, factor: Any, operation: Any) -> Any:
        z = context.make_complex(builder, kind, number)
        z.real, z.imag = operation(z.real, factor), operation(z.imag, factor)
        return z._getvalue()

    scale = context.compile_internal(builder, scale_for, part(kind), args)
    small = scaled(value, builder.fmul(scale, scale), builder.fmul)
    return scaled(cmathimpl.sqrt_impl(context, builder, sig, [small]), scale, builder.fdiv)
