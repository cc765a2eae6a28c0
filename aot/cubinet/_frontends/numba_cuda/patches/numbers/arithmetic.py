"""Integers and reals: division, powers, rounding, and arguments that Numba would cut short."""

import math
import operator
from typing import Any

from numba.cuda import libdevice, types
from numba.cuda.core import targetconfig
from numba.cuda.core.base import BaseContext
from numba.cuda.cpython import numbers
from numba.cuda.flags import Flags
from numba.cuda.types import float64, int32, int64, uint64

from .tables import Case, compiled, lower, retype, unchanged

_MOST_SQUARINGS = 0x10000  # beyond this exponent, repeated products lose too many digits
_WIDEST_SCALE = 5000  # a power of two that takes any float to zero or infinity


def install() -> None:
    _inherit_error_model()
    _wrap_lowest_quotient()
    for power in (operator.pow, operator.ipow, pow):
        lower(power, types.Integer, types.Integer, code=_integer_power)
        for exponent in sorted(types.integer_domain, key=str):
            lower(power, types.Float, exponent, code=_real_power)
    for real in (types.float32, float64):
        lower(round, real, types.Integer, code=compiled(_round_real))
    retype(round, _round_case)
    for function in (math.floor, math.ceil, math.trunc):
        retype(function, _whole_case)
    retype(math.ldexp, _scale_case)


def _inherit_error_model() -> None:
    """Numba compiles its own helpers to raise at a division by zero, which ends the thread."""
    numbas = BaseContext._compile_subroutine_no_cache

    def compile_subroutine(
        context: Any, builder: Any, function: Any, sig: Any, locals: Any = None, flags: Any = None
    ) -> Any:
        if flags is None and not context.error_model.raise_on_fp_zero_division:
            flags, outer = Flags(), targetconfig.ConfigStack.top_or_none()
            flags.error_model = "numpy"
            if outer is not None and outer.is_set("nrt") and outer.nrt:
                flags.nrt = True
        return numbas(context, builder, function, sig, locals, flags)

    BaseContext._compile_subroutine_no_cache = compile_subroutine


def _wrap_lowest_quotient() -> None:
    """The lowest integer divided by -1 wraps around to itself, where Numba gives 0."""
    numbas = numbers.int_divmod_signed

    def divide(context: Any, builder: Any, kind: Any, left: Any, right: Any) -> tuple[Any, Any]:
        quotient, remainder = numbas(context, builder, kind, left, right)
        lowest = builder.icmp_signed("==", left, left.type(kind.minval))
        wraps = builder.and_(lowest, builder.icmp_signed("==", right, right.type(-1)))
        return builder.select(wraps, left, quotient), remainder

    numbers.int_divmod_signed = divide


def _integer_power(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """It wraps around, as a product does. Numba passes it through a float64."""
    kind, raises = sig.return_type, context.error_model.raise_on_fp_zero_division
    lowest = -(2 ** (kind.bitwidth - 1))

    def power(base: Any, exponent: Any) -> Any:
        if exponent < 0 and base != 1 and base != -1:
            if base == 0 and raises:
                raise ZeroDivisionError("0 cannot be raised to a negative power")
            return kind(lowest if base == 0 else 0)
        result, square, left = kind(1), kind(base), uint64(exponent)
        while left:
            if left & 1:
                result = kind(result * square)
            left >>= 1
            square = kind(square * square)
        return result

    return context.compile_internal(builder, power, sig, args)


def _real_power(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """Numba's raises for the lowest exponent, and so ends the thread."""
    kind = sig.return_type

    def power(base: Any, exponent: Any) -> Any:
        result, square, left = kind(1), kind(base), uint64(abs(int64(exponent)))
        if exponent > _MOST_SQUARINGS or exponent < -_MOST_SQUARINGS:
            return kind(math.pow(float64(base), float64(exponent)))
        while left:
            if left & 1:
                result *= square
            left >>= 1
            square *= square
        return kind(1) / result if exponent < 0 else result

    return context.compile_internal(builder, power, sig, args)


def _round_real(value: Any, digits: Any) -> Any:
    """Numba's passes through an int64, so that `round(1e20, 2)` is about 9e16."""
    if digits < -308:
        return value * 0.0 if math.isfinite(value) else value
    if digits < 0:
        unit = 10.0**-digits
        return libdevice.rint(value / unit) * unit
    first, second = 10.0 ** max(digits - 22, 0), 10.0 ** min(digits, 22)  # 1e22 is exact
    scaled = value * first * second
    return libdevice.rint(scaled) / second / first if abs(scaled) < 2.0**53 else value


def _whole_case(args: Any) -> Case:
    """An integer is whole already. Numba would round it to the 53 bits of a float64."""
    if len(args) != 1 or not isinstance(args[0], types.Integer):
        return None
    kind = uint64 if args[0] == uint64 else int64
    return kind(kind), unchanged


def _round_case(args: Any) -> Case:
    if len(args) != 2 or not all(isinstance(each, types.Integer) for each in args):
        return _whole_case(args)
    kind = uint64 if args[0] == uint64 else int64
    most_digits = len(str(kind.maxval)) - 1

    def round_integer(value: Any, digits: Any) -> Any:
        if digits < -most_digits:
            return kind(0)
        unit = kind(10 ** max(-digits, 0))
        count, rest = divmod(value, unit)
        up = rest > unit - rest or (rest == unit - rest and count & 1 == 1)
        return kind((count + kind(up)) * unit)

    return kind(kind, int64), compiled(round_integer)


def _scale_case(args: Any) -> Case:
    """Numba would keep the low 32 bits of the exponent."""
    if len(args) != 2 or args[1] not in (int64, uint64, types.uint32):
        return None
    if not isinstance(args[0], types.Float | types.Integer):
        return None
    kind = types.float32 if args[0] in (types.float16, types.float32) else float64
    return kind(kind, float64), compiled(_scale)


def _scale(value: Any, exponent: Any) -> Any:
    return math.ldexp(value, int32(max(min(exponent, _WIDEST_SCALE), -_WIDEST_SCALE)))
