"""The floating-point functions of libdevice.

NVIDIA licenses libdevice for systems with its GPUs, so none of its code goes into a cpu object.
"""

import math
from typing import Any

from .. import abi
from .body import F32, F64, I32, I64, Body, Table, Value
from .integers import join, to_integer

builtin = Table()

MODE = f"({'|'.join(abi.ROUNDING_MODES)})"

_TO_WHOLE = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}

# Those of native/cpu/math.c that take and return numbers.
_IN_RUNTIME = (
    "a?(?:cos|sin|tan)h?|atan2|r?cbrt|erfc?(?:inv)?|erfcx|exp(?:2|10|m1)?|log(?:2|10|1p|b)?"
    "|[jy][01n]|[lt]gamma|fdim|fmod|hypot|powi?|remainder|remquo|ldexp|frexp|rsqrt"
    "|(?:sin|cos)pi|normcdf(?:inv)?"
)


def mode_number(mode: str) -> Value:
    return I64(abi.ROUNDING_MODES.index(mode))


def to_whole(b: Body, value: Value, mode: str) -> Value:
    return b.intrinsic(_TO_WHOLE[mode], value)


def integer_to_double(b: Body, value: Value, signed: bool, mode: str) -> Value:
    if mode == "rn" or value.type != I64:
        return b.sitofp(value, F64) if signed else b.uitofp(value, F64)
    return b.runtime("signed_in" if signed else "unsigned_in", F64, mode_number(mode), value)


def saturate(b: Body, value: Value) -> Value:
    positive = b.select(b.fcmp_ordered(">", value, value.type(0)), value, value.type(0))
    return b.intrinsic("minnum", positive, value.type(1))


def _narrow(b: Body, value: Value, kind: Any, mode: str = "rn") -> Value:
    """Rounding twice in one direction is the same as rounding once."""
    if kind == F64:
        return value
    if mode == "rn":
        return b.fptrunc(value, F32)
    return b.bitcast(b.runtime("narrow", I32, mode_number(mode), value, I64(8), I64(23)), F32)


@builtin(r"__nv_(fabs|floor|ceil|trunc|rint|nearbyint|round|sqrt|copysign|fma)f?")
def _intrinsic(b: Body, name: str, *arguments: Value) -> Value:
    return b.intrinsic(name, *arguments)


@builtin(r"__nv_f(min|max)f?")
def extreme(b: Body, which: str, left: Value, right: Value) -> Value:
    """A GPU puts -0 below +0, where LLVM may return either."""
    bits = (b.bitcast(value, I32 if value.type == F32 else I64) for value in (left, right))
    tie = b.bitcast(b.or_(*bits) if which == "min" else b.and_(*bits), left.type)
    return b.select(b.fcmp_ordered("==", left, right), tie, b.intrinsic(f"{which}num", left, right))


@builtin(rf"__nv_(?:fast_|f(?=rsqrt_rn))?({_IN_RUNTIME})(?:f|_rn)?")
def _in_runtime(b: Body, name: str, *arguments: Value) -> Value:
    return _narrow(b, b.runtime(name, F64, *map(b.as_double, arguments)), b.result_type)


@builtin(r"op\.frem\.\w+")
def _remainder(b: Body, left: Value, right: Value) -> Value:
    return _in_runtime(b, "fmod", left, right)


@builtin(r"__nv_scalbnf?")
def _scale(b: Body, value: Value, exponent: Value) -> Value:
    return _in_runtime(b, "ldexp", value, exponent)


@builtin(r"__nv_(nextafterf?|ilogb(?=f?$))f?")
def _exact(b: Body, name: str, *arguments: Value) -> Value:
    if name == "ilogb":
        arguments = (b.as_double(*arguments),)
    return b.runtime(name, b.result_type, *arguments)


@builtin(r"__nv_(?:fast_)?sincos(pi|)f?")
def _sine_and_cosine(b: Body, suffix: str, angle: Value, sine: Value, cosine: Value) -> None:
    for name, address in (("sin", sine), ("cos", cosine)):
        b.store(_narrow(b, b.runtime(name + suffix, F64, b.as_double(angle)), angle.type), address)


@builtin(r"__nv_modff?")
def _split(b: Body, value: Value, address: Value) -> Value:
    whole = b.intrinsic("trunc", value)
    b.store(whole, address)
    fraction = b.select(b.fcmp_ordered("==", value, whole), value.type(0), b.fsub(value, whole))
    return b.intrinsic("copysign", fraction, value)


@builtin(r"__nv_saturatef")
def _saturate(b: Body, value: Value) -> Value:
    return saturate(b, value)


@builtin(r"__nv_fast_fdividef")
def _divide(b: Body, left: Value, right: Value) -> Value:
    return b.fdiv(left, right)


@builtin(rf"__nv_(?:[fd](?!ma))?(add|sub|mul|div|rcp|sqrt|fma)f?_{MODE}")
def _rounded(b: Body, name: str, mode: str, *arguments: Value) -> Value:
    if mode != "rn":
        wide = b.runtime(f"{name}_in", F64, mode_number(mode), *map(b.as_double, arguments))
        return _narrow(b, wide, b.result_type, mode)
    if name == "rcp":
        return b.fdiv(b.result_type(1), *arguments)
    if name in _ARITHMETIC:
        return getattr(b, _ARITHMETIC[name])(*arguments)
    return b.intrinsic(name, *arguments)


@builtin(r"__nv_(isnan|isinf|isfinite|finite)[fd]")
def _classify(b: Body, name: str, value: Value) -> Value:
    relation = {"isnan": "uno", "isinf": "=="}.get(name, "<")
    return b.zext(b.fcmp_ordered(relation, b.intrinsic("fabs", value), value.type(math.inf)), I32)


@builtin(r"__nv_signbit[fd]")
def _sign(b: Body, value: Value) -> Value:
    bits = b.bitcast(value, I32 if value.type == F32 else I64)
    return b.zext(b.icmp_signed("<", bits, bits.type(0)), I32)


@builtin(r"__nv_ll(rint|round)f?")
def _nearest_integer(b: Body, rounding: str, value: Value) -> Value:
    return to_integer(b, b.intrinsic(rounding, value), I64, signed=True)


@builtin(rf"__nv_(?:float|double)2(u?)(?:int|ll)_{MODE}")
def _to_integer(b: Body, unsigned: str, mode: str, value: Value) -> Value:
    return to_integer(b, to_whole(b, value, mode), b.result_type, signed=not unsigned)


@builtin(r"ptx\.cvt\.(r[nzmp])i\.([su])\d+\.f(?:32|64)")
def _convert(b: Body, rounding: str, sign: str, value: Value) -> Value:
    mode = {"rm": "rd", "rp": "ru"}.get(rounding, rounding)
    whole = value if mode == "rz" else to_whole(b, value, mode)
    return to_integer(b, whole, b.result_type, signed=sign == "s")


@builtin(rf"__nv_(u?)(?:int|ll)2(?:float|double)_{MODE}")
def _from_integer(b: Body, unsigned: str, mode: str, value: Value) -> Value:
    if mode == "rn":
        return (b.uitofp if unsigned else b.sitofp)(value, b.result_type)
    return _narrow(b, integer_to_double(b, value, not unsigned, mode), b.result_type, mode)


@builtin(rf"__nv_double2float_{MODE}")
def _to_float(b: Body, mode: str, value: Value) -> Value:
    return _narrow(b, value, F32, mode)


@builtin(r"__nv_(?:float_as_int|int_as_float|double_as_longlong|longlong_as_double)")
def _reinterpret(b: Body, value: Value) -> Value:
    return b.bitcast(value, b.result_type)


@builtin(r"__nv_double2(hi|lo)int")
def _word(b: Body, which: str, value: Value) -> Value:
    return b.trunc(b.lshr(b.bitcast(value, I64), I64(32 if which == "hi" else 0)), I32)


@builtin(r"__nv_hiloint2double")
def _from_words(b: Body, high: Value, low: Value) -> Value:
    return b.bitcast(join(b, high, low), F64)
