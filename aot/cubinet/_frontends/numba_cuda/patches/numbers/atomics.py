"""Atomics on 16-bit numbers, the exchange of floats, and what a float's `max` and `min` return."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import cuda
from numba.cuda import cudaimpl, types
from numba.cuda.cudadrv import nvvm
from numba.cuda.types import float32

from .tables import NARROW_FLOATS, Case, retype

_I16 = ir.IntType(16)
_SHORTS = (types.int16, types.uint16)
_EXTREMES = {"max": ">", "min": "<", "nanmax": ">", "nanmin": "<"}
_ARITHMETIC = ("add", "sub")
_BITWISE = ("and_", "or_", "xor")

# Numba's returns what it first read, even if another thread changed that before its own turn.
_FLOAT_EXTREME = """
define internal {T} @___numba_atomic_{T}_{NAN}{FUNC}({T}* %address, {T} %value) alwaysinline {{
start:
  %word = bitcast {T}* %address to {Ti}*
  %bits = bitcast {T} %value to {Ti}
  %first = load volatile {Ti}, {Ti}* %word
  br label %compare
compare:
  %seen = phi {Ti} [%first, %start], [%found, %swap]
  %old = bitcast {Ti} %seen to {T}
  %beats = fcmp {OP} {T} %old, %value
  %is_number = fcmp ord {T} %value, %value
  %replaces = and i1 %beats, %is_number
  br i1 %replaces, label %swap, label %done
swap:
  %outcome = cmpxchg volatile {Ti}* %word, {Ti} %seen, {Ti} %bits monotonic monotonic
  %found = extractvalue {{{Ti}, i1}} %outcome, 0
  %lost = icmp ne {Ti} %found, %seen
  br i1 %lost, label %compare, label %done
done:
  ret {T} %old
}}
"""


def install() -> None:
    nvvm.ir_numba_atomic_minmax = _float_extreme
    for name in (*_ARITHMETIC, *_EXTREMES, *_BITWISE, "exch"):
        retype(getattr(cuda.atomic, name), partial(_case, name))


def _float_extreme(**fields: str) -> str:
    return _FLOAT_EXTREME.format_map(fields | {"OP": fields["OP"].removeprefix("nnan ")})


def _case(name: str, args: Any) -> Case:
    if len(args) != 3 or not isinstance(args[0], types.Array) or not args[0].ndim:
        return None
    array, index, _ = args
    kind = array.dtype
    if kind in _SHORTS or (kind in NARROW_FLOATS and name not in _BITWISE):
        code: Any = partial(_update, name)
    elif kind in types.real_domain and name == "exch":
        code = _exchange
    else:
        return None
    signature = kind(array, types.intp if array.ndim == 1 else index, kind)
    return signature, cudaimpl._atomic_dispatcher(code)


def _exchange(context: Any, builder: Any, kind: Any, address: Any, value: Any) -> Any:
    word = ir.IntType(kind.bitwidth)
    address, bits = builder.bitcast(address, word.as_pointer()), builder.bitcast(value, word)
    return builder.bitcast(builder.atomic_rmw("xchg", address, bits, "monotonic"), value.type)


def _update(name: str, context: Any, builder: Any, kind: Any, address: Any, value: Any) -> Any:
    if kind == types.float16 and name in _ARITHMETIC:
        value = builder.xor(value, _I16(0x8000)) if name == "sub" else value
        return _atom(builder, "add.noftz.f16 $0, [$1], $2", address, value)
    guess, before = builder.load(address), builder.block
    attempt, done = map(builder.append_basic_block, ("attempt", "done"))
    builder.branch(attempt)
    builder.position_at_end(attempt)
    old = builder.phi(_I16)
    new = _combine(name, context, builder, kind, old, value)
    found = _atom(builder, "cas.b16 $0, [$1], $2, $3", address, old, new)
    old.add_incoming(guess, before)
    old.add_incoming(found, builder.block)
    builder.cbranch(builder.icmp_unsigned("==", found, old), done, attempt)
    builder.position_at_end(done)
    return old


def _combine(name: str, context: Any, builder: Any, kind: Any, old: Any, value: Any) -> Any:
    if name == "exch":
        return value
    if kind in _SHORTS:
        if name not in _EXTREMES:
            return getattr(builder, name)(old, value)
        compare = builder.icmp_signed if kind.signed else builder.icmp_unsigned
        return builder.select(compare(_EXTREMES[name], value, old), value, old)
    left, right = (context.cast(builder, each, kind, float32) for each in (old, value))
    if name in _ARITHMETIC:
        return context.cast(builder, getattr(builder, f"f{name}")(left, right), float32, kind)
    beats = builder.fcmp_ordered(_EXTREMES[name], right, left)
    if name.startswith("nan"):
        beats = builder.or_(beats, builder.fcmp_unordered("uno", left, left))
    return builder.select(beats, value, old)


def _atom(builder: Any, ptx: str, address: Any, *values: Any) -> Any:
    """NVVM's own atomics have 32 bits or more."""
    signature = ir.FunctionType(_I16, [address.type, *(value.type for value in values)])
    constraints = f"=h,l{',h' * len(values)},~{{memory}}"
    code = ir.InlineAsm(signature, f"atom.{ptx};", constraints, side_effect=True)
    return builder.call(code, [address, *values])
