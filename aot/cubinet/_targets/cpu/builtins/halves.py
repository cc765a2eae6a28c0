"""float16 and bfloat16, whose values are 16-bit integers in the IR.

Numba casts with inline PTX, and does all else through small C++ functions ("shims") that it links
in. Each is one call into NVIDIA's header, so its text says what the host must do in its place.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from ...._model.program import LinkInput
from ...._support.errors import BuildError
from . import floats
from .body import F32, F64, I1, I8, I16, I32, I64, Body, Table, Value, Writer
from .floats import MODE
from .integers import to_integer
from .threads import shuffle

builtin = Table()
_operation = Table()  # by C++ name; writers take the format before the arguments


@dataclass(frozen=True)
class Format:
    exponent_bits: int
    fraction_bits: int

    def widen(self, b: Body, bits: Value) -> Value:
        """The exact value, as a float32."""
        wide = b.zext(bits, I32)
        if self.exponent_bits == 8:
            return b.bitcast(b.shl(wide, I32(16)), F32)
        # With the fraction in place, a product corrects the exponent, subnormals included.
        size = b.shl(b.and_(wide, I32(0x7FFF)), I32(13))
        finite = b.bitcast(b.fmul(b.bitcast(size, F32), F32(2.0**112)), I32)
        is_special = b.icmp_unsigned(">=", size, I32(0x7C00 << 13))
        size = b.select(is_special, b.or_(size, I32(0x7F800000)), finite)
        return b.bitcast(b.or_(size, b.shl(b.and_(wide, I32(0x8000)), I32(16))), F32)

    def exact(self, b: Body, bits: Value) -> Value:
        return b.fpext(self.widen(b, bits), F64)

    def narrow(self, b: Body, value: Value, mode: str = "rn") -> Value:
        shape = I64(self.exponent_bits), I64(self.fraction_bits)
        return b.runtime("narrow", I16, floats.mode_number(mode), b.as_double(value), *shape)


HALF = Format(5, 10)
_FORMATS = {"__half": HALF, "__nv_bfloat16": Format(8, 7)}
_SCALARS = {
    **dict.fromkeys(_FORMATS, I16),
    "bool": I8,
    "char": I8,
    "short": I16,
    "int": I32,
    "long": I64,
    "long long": I64,
    "float": F32,
    "double": F64,
}
_OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "==": "eq",
    "!=": "neu",
    "<": "lt",
    "<=": "le",
    ">": "gt",
    ">=": "ge",
}
_CONVERSION = re.compile(rf"operator [\w ]+|__half|__nv_bfloat16|__\w+2\w+?(?:_{MODE})?")
_SHIM = re.compile(r'extern "C" __device__ int\s+(\w+)\(([^)]*)\)\s*\{\s*([^;]*);')


@builtin(r"__nv_half2float|ptx\.cvt\.f(?:32|64)\.f16")
def _cast_to_float(b: Body, bits: Value) -> Value:
    return HALF.exact(b, bits) if b.result_type == F64 else HALF.widen(b, bits)


@builtin(r"__nv_float2half_rn|ptx\.cvt\.rn\.f16\.f(?:32|64)")
def _cast_from_float(b: Body, value: Value) -> Value:
    return HALF.narrow(b, value)


@builtin(r"ptx\.cvt\.rn\.f16\.([su])\d+")
def _cast_from_integer(b: Body, sign: str, value: Value) -> Value:
    return HALF.narrow(b, floats.integer_to_double(b, value, sign == "s", "rn"))


@builtin(r"ptx\.atom\.add\.noftz\.f16")
def _add_in_place(b: Body, address: Value, bits: Value) -> Value:
    return _atomic_add(b, HALF, address, bits)


def shims(links: Iterable[LinkInput]) -> dict[str, Writer]:
    """A writer for each shim among the front end's own links."""
    return {
        name: partial(_write_shim, parameters, statement)
        for link in links
        if link.builtin and link.kind == "cu"
        for name, parameters, statement in _SHIM.findall(link.data.decode())
    }


def _write_shim(parameters: str, statement: str, b: Body, *addresses: Value) -> Value:
    """Every parameter is an address: the result's, then each argument's."""
    types = [re.sub(r"const |[*&]\s*\w+\s*$", "", part).strip() for part in parameters.split(",")]
    called = re.fullmatch(r"(?:retval = |new \(self\) )?(?:self->)?(.+?)\(.*\)", statement)
    name = called[1] if called else statement
    if statement.startswith("new"):
        types, addresses = types[1:], addresses[1:]
    if statement.startswith("__st"):
        types[0] = "int"  # no result
    has_effect = statement.startswith(("retval", "new", "__st"))
    if not has_effect or any("*" not in kind and _bare(kind) not in _SCALARS for kind in types):
        raise BuildError(f"the operation {name}({', '.join(types[1:])}) cannot run on a CPU")

    values = [
        b.load(address, typ=_SCALARS.get(_bare(kind), address.type))
        for kind, address in zip(types[1:], addresses[1:], strict=True)
    ]
    if name.startswith("__ld"):
        result = b.load_atomic(values[0], "monotonic", 2, typ=I16)
    elif name.startswith("__st"):
        b.store(values[1], values[0])
        return I32(0)
    elif "_as_" in name:
        result = values[0]
    elif not values:
        result = I16(0)
    elif cast := _CONVERSION.fullmatch(name):
        result = _convert(b, values[0], types[1], types[0], cast[1])
    else:
        result = _operate(b, name, types, values)
    b.store(b.zext(result, _SCALARS[types[0]]) if result.type == I1 else result, addresses[0])
    return I32(0)


def _bare(kind: str) -> str:
    return re.sub(r"^(un)?signed ", "", kind)


def _convert(b: Body, value: Value, source: str, target: str, mode: str | None) -> Value:
    kind = _SCALARS[_bare(target)]
    if source in _FORMATS:
        value = _FORMATS[source].widen(b, value)
    elif value.type not in (F32, F64):
        value = floats.integer_to_double(b, value, "unsigned" not in source, mode or "rn")
    if target in _FORMATS:
        return _FORMATS[target].narrow(b, value, mode or "rn")
    if target == "bool":
        return b.fcmp_unordered("!=", value, F32(0))
    if kind in (F32, F64):
        return value if kind == F32 else b.as_double(value)
    return to_integer(b, floats.to_whole(b, value, mode or "rz"), kind, "unsigned" not in target)


def _operate(b: Body, name: str, types: list[str], values: list[Value]) -> Value:
    if name.startswith("operator"):
        symbol = name.removeprefix("operator")
        if len(values) == 1:
            return values[0] if symbol == "+" else b.xor(values[0], I16(0x8000))
        name = "__h" + (_OPERATORS.get(symbol) or _OPERATORS[symbol[0]])
    writer = _operation.find(name)
    if writer is None:
        raise BuildError(f"the operation {name}({', '.join(types[1:])}) cannot run on a CPU")
    return writer(b, next(_FORMATS[kind] for kind in reversed(types) if kind in _FORMATS), *values)


@_operation(r"__h(add|sub|mul|div|fma)(?:_rn|_(sat|relu))?")
def _arithmetic(b: Body, name: str, clamp: str | None, format_: Format, *bits: Value) -> Value:
    values = [format_.exact(b, each) for each in bits]
    if name == "fma":  # the product is exact
        name, values = "add", [b.fmul(*values[:2]), values[2]]
    result = getattr(b, f"f{name}")(*values)
    if clamp == "sat":
        result = floats.saturate(b, result)
    elif clamp == "relu":
        result = b.select(b.fcmp_ordered("<=", result, F64(0)), F64(0), result)
    return format_.narrow(b, result)


@_operation(r"__h(abs|neg)")
def _sign(b: Body, name: str, format_: Format, bits: Value) -> Value:
    return b.and_(bits, I16(0x7FFF)) if name == "abs" else b.xor(bits, I16(0x8000))


@_operation(r"__h(eq|ne|lt|le|gt|ge)(u?)")
def _compare(b: Body, name: str, unordered: str, format_: Format, *bits: Value) -> Value:
    return b.fcmp_ordered((unordered or "o") + name, *(format_.widen(b, each) for each in bits))


@_operation(r"__h(min|max)(_nan)?")
def _extreme(b: Body, which: str, keep_nan: str | None, format_: Format, *bits: Value) -> Value:
    left, right = (format_.widen(b, each) for each in bits)
    result = floats.extreme(b, which, left, right)
    if keep_nan:
        result = b.select(b.fcmp_unordered("uno", left, right), F32(math.nan), result)
    return format_.narrow(b, result)


@_operation(r"__his(nan|inf)")
def _classify(b: Body, what: str, format_: Format, bits: Value) -> Value:
    value = format_.widen(b, bits)
    if what == "nan":
        return b.fcmp_unordered("uno", value, value)
    above, below = (b.zext(b.fcmp_ordered("==", value, F32(x)), I32) for x in (math.inf, -math.inf))
    return b.sub(above, below)


@_operation(r"h(trunc|ceil|floor|rint|r?sqrt|rcp|(?:log|exp)(?:2|10)?|tanh|cos|sin)(?:_approx)?")
def _function(b: Body, name: str, format_: Format, bits: Value) -> Value:
    name = "drcp_rn" if name == "rcp" else name
    return format_.narrow(b, b.invoke_named(f"__nv_{name}", F64, format_.exact(b, bits)))


@_operation(r"__shfl(|_up|_down|_xor)_sync")
def _shuffle(
    b: Body, kind: str, format_: Format, mask: Value, bits: Value, operand: Value, width: Value
) -> Value:
    control = b.or_(b.shl(b.sub(I32(32), width), I32(8)), I32(0 if kind == "_up" else 31))
    mode = I32(("", "_up", "_down", "_xor").index(kind))
    return b.trunc(shuffle(b, mask, mode, bits, operand, control)[0], I16)


@_operation(r"atomicAdd")
def _atomic_add(b: Body, format_: Format, address: Value, bits: Value) -> Value:
    attempt, done = b.append_basic_block(), b.append_basic_block()
    b.branch(attempt)
    b.position_at_end(attempt)
    old = b.load_atomic(address, "monotonic", 2, typ=I16)
    swap = b.cmpxchg(address, old, _arithmetic(b, "add", None, format_, old, bits), "monotonic")
    b.cbranch(b.extract_value(swap, 1), done, attempt)
    b.position_at_end(done)
    return old
