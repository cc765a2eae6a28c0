"""All of NumPy's ufuncs that Numba can type. For a GPU it implements only half of them.

Each loop that it lacks is a Python function of numbers here, so it follows the kernel's own
arithmetic. Integers of any width are computed in 64 bits, and the result is then cut to size.
"""

import cmath
import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cuda import libdevice, types, ufuncs
from numba.cuda.core import untyped_passes
from numba.cuda.core.errors import TypingError
from numba.cuda.extending import register_jitable
from numba.cuda.np import npyimpl, ufunc_db
from numba.cuda.typing import npydecl, signature

from .evaluation import Evaluator, UnknownError
from .statements import assignments, rewrite_after

Function = Callable[..., Any]
_INTEGERS, _REALS, _COMPLEX = "?bBhHiIlLqQ", "fd", "FD"
_NUMBERS = _INTEGERS + _REALS + _COMPLEX
_WRAPPING = np.add, np.subtract, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor
_LN2, _LN10 = math.log(2), math.log(10)


def install() -> None:
    table = ufuncs.ufunc_db()
    for ufunc in ufunc_db.get_ufuncs():
        for loop, on_cpu in ufunc_db.get_ufunc_info(ufunc).items():
            # Times are integers, whose code for a processor calls no library.
            lowering = on_cpu if {"m", "M"} & set(loop) else _lowering(ufunc.__name__, loop[0])
            if lowering:
                table.setdefault(ufunc, {}).setdefault(loop, lowering)
    prepare = npyimpl._prepare_argument

    def prepare_any_number(context: Any, builder: Any, value: Any, kind: Any, **rest: Any) -> Any:
        if kind == types.float16:
            return npyimpl._ScalarHelper(context, builder, value, kind)
        return prepare(context, builder, value, kind, **rest)

    npyimpl._prepare_argument = prepare_any_number
    rewrite_after(untyped_passes.RewriteSemanticConstants, _outputs_by_position)
    _type_outputs()


def _type_outputs() -> None:
    """Let a signed number update an unsigned array, as in `counts[:] += 1`."""
    numbas = npydecl.Numpy_rules_ufunc.generic

    def generic(template: Any, args: Any, kws: Any) -> Any:
        ufunc, item = template.ufunc, getattr(args[-1], "dtype", None) if args else None
        try:
            return numbas(template, args, kws)
        except TypingError:
            if len(args) <= ufunc.nin or item not in types.unsigned_domain:
                raise
            return numbas(template, [_as_unsigned(each, ufunc) for each in args], kws)

    def in_place(template: Any, args: Any, kws: Any) -> Any:
        """Numba's fails with an AttributeError where no loop fits."""
        if not isinstance(args[0], types.ArrayCompatible):
            return None
        sig = npydecl.NumpyRulesArrayOperator.generic(template, (*args, args[0]), kws)
        return sig and signature(sig.return_type, *sig.args[:2])

    npydecl.Numpy_rules_ufunc.generic = generic
    npydecl.NumpyRulesInplaceArrayOperator.generic = in_place


def _as_unsigned(kind: Any, ufunc: Any) -> Any:
    """uint64, for an integer that is not negative or whose sign makes no difference."""
    positive = isinstance(kind, types.IntegerLiteral) and kind.literal_value >= 0
    fits = positive or (isinstance(kind, types.Integer) and ufunc in _WRAPPING)
    return types.uint64 if fits else kind


def _outputs_by_position(state: Any) -> None:
    """Numba takes `np.add(a, b, out)`, but not `np.add(a, b, out=out)`."""
    for _, statement in assignments(state.func_ir):
        call = statement.value
        if getattr(call, "op", None) == "call" and list(dict(call.kws)) == ["out"]:
            with contextlib.suppress(UnknownError):
                function = Evaluator(state.func_ir, shapes=False).value(call.func)
                if isinstance(function, np.ufunc) and len(call.args) == function.nin:
                    call.args, call.kws = [*call.args, dict(call.kws)["out"]], ()


def _lowering(name: str, code: str) -> Function | None:
    def lower(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
        function = _loops(sig.args[0])[name]
        inner = signature(sig.return_type, *sig.args)
        value = context.compile_internal(builder, function, inner, arguments)
        return context.get_return_value(builder, sig.return_type, value)

    return lower if code in _NUMBERS else None


def _loops(kind: Any) -> dict[str, Function]:
    if isinstance(kind, types.Complex):
        return _common(kind) | _complex(kind)
    return _common(kind) | (_real(kind) if isinstance(kind, types.Float) else _integer(kind))


def _common(kind: Any) -> dict[str, Function]:
    return {
        "add": lambda a, b: a + b,
        "subtract": lambda a, b: a - b,
        "multiply": lambda a, b: a * b,
        "negative": lambda a: -a,
        "positive": lambda a: a,
        "absolute": lambda a: abs(a),
        "square": lambda a: a * a,
        "power": lambda a, b: a**b,
        "float_power": lambda a, b: a**b,
        "sign": lambda a: kind(1) if a > 0 else kind(-1) if a < 0 else a,
    }


def _integer(kind: Any) -> dict[str, Function]:
    wide = types.int64 if getattr(kind, "signed", False) else types.uint64
    unsigned = types.uint64

    def power(base: Any, exponent: Any) -> Any:
        if exponent < 0:
            return wide(1 - 2 * (exponent & 1) if base == -1 else base == 1)
        result, factor, left = unsigned(1), unsigned(base), unsigned(exponent)
        while left:
            if left & unsigned(1):
                result *= factor
            factor *= factor
            left >>= unsigned(1)
        return wide(result)

    @register_jitable  # type: ignore[untyped-decorator]
    def gcd(first: Any, second: Any) -> Any:
        a, b = unsigned(abs(wide(first))), unsigned(abs(wide(second)))
        while b:
            a, b = b, a % b
        return a

    def fmod(a: Any, b: Any) -> Any:
        rest = unsigned(abs(wide(a))) % unsigned(abs(wide(b))) if b else unsigned(0)
        return -wide(rest) if a < 0 else wide(rest)

    def lcm(a: Any, b: Any) -> Any:
        if not a or not b:
            return unsigned(0)
        return unsigned(abs(wide(a))) // gcd(a, b) * unsigned(abs(wide(b)))

    return {
        "power": power,
        "gcd": lambda a, b: gcd(a, b),
        "lcm": lcm,
        "fmod": fmod,
        "absolute": lambda a: abs(wide(a)),
        "floor_divide": lambda a, b: a // b if b else wide(0),
        "remainder": lambda a, b: a % b if b else wide(0),
        "divmod": lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
        "reciprocal": lambda a: a if a == 1 or (a < 0 and a == -1) else kind(0),
        **dict.fromkeys(("floor", "ceil", "trunc"), lambda a: a),
        **dict.fromkeys(("isinf", "isnan"), lambda a: False),
        "isfinite": lambda a: True,
    }


def _real(kind: Any) -> dict[str, Function]:
    def library(name: str) -> Function:
        function = getattr(libdevice, name + "f" * (kind == types.float32))
        if name in ("copysign", "fmod", "nextafter", "pow"):
            return lambda a, b: function(a, b)
        return lambda a: function(a)

    def remainder(a: Any, b: Any) -> Any:
        rest = np.fmod(a, b)
        if rest == 0:
            return np.copysign(kind(0), b)
        return rest + b if (rest < 0) != (b < 0) else rest

    def floor_divide(a: Any, b: Any) -> Any:
        if b == 0:
            return np.divide(a, b)
        rest = np.fmod(a, b)
        quotient = np.divide(a - rest, b) - kind(rest != 0 and (rest < 0) != (b < 0))
        if quotient == 0:
            return np.copysign(kind(0), np.divide(a, b))
        whole = np.floor(quotient)
        return whole + kind(quotient - whole > kind(0.5))

    def logaddexp(a: Any, b: Any) -> Any:
        return a + kind(_LN2) if a == b else np.maximum(a, b) + np.log1p(np.exp(-abs(a - b)))

    def logaddexp2(a: Any, b: Any) -> Any:
        if a == b:
            return a + kind(1)
        return np.maximum(a, b) + np.log1p(np.exp2(-abs(a - b))) * kind(1 / _LN2)

    def spacing(a: Any) -> Any:
        away = kind(-math.inf if a < 0 else math.inf)
        return np.nextafter(a, away) - a

    names = "exp exp2 expm1 log1p sqrt cbrt rint floor ceil trunc fabs copysign fmod nextafter"
    ldexp = libdevice.ldexpf if kind == types.float32 else libdevice.ldexp
    return {
        **{name: library(name) for name in names.split()},
        "power": library("pow"),
        "float_power": library("pow"),
        "remainder": remainder,
        "floor_divide": floor_divide,
        "divmod": lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
        "logaddexp": logaddexp,
        "logaddexp2": logaddexp2,
        "spacing": spacing,
        "sign": lambda a: kind(1) if a > 0 else kind(-1) if a < 0 else abs(a),
        "reciprocal": lambda a: np.divide(kind(1), a),
        "ldexp": lambda a, b: ldexp(a, types.int32(min(max(b, -(1 << 20)), 1 << 20))),
        "isinf": lambda a: math.isinf(a),
        "isfinite": lambda a: math.isfinite(a),
        "signbit": lambda a: np.copysign(kind(1), a) < 0,
    }


def _complex(kind: Any) -> dict[str, Function]:
    def expm1(z: Any) -> Any:
        half = math.sin(z.imag / 2)
        real = math.expm1(z.real) * math.cos(z.imag) - 2 * half * half
        return complex(real, math.exp(z.real) * math.sin(z.imag))

    return {
        "sqrt": lambda z: cmath.sqrt(z),
        "exp": lambda z: cmath.exp(z),
        "exp2": lambda z: cmath.exp(z * _LN2),
        "expm1": expm1,
        "log": lambda z: cmath.log(z),
        "log2": lambda z: cmath.log(z) / _LN2,
        "log10": lambda z: cmath.log(z) / _LN10,
        "log1p": lambda z: cmath.log(z + 1),
        "rint": lambda z: complex(np.rint(z.real), np.rint(z.imag)),
        "sign": lambda z: z if z == 0 else kind(complex(z.real / abs(z), z.imag / abs(z))),
        "reciprocal": lambda z: np.divide(kind(1), z),
        "isinf": lambda z: cmath.isinf(z),
        "isnan": lambda z: cmath.isnan(z),
        "isfinite": lambda z: cmath.isfinite(z),
    }
