"""Give one result to each instruction that LLVM leaves undefined for some operands.

Without this, NVVM, the prover and a processor's LLVM would each choose their own, and choose
differently for a constant. It runs on every program, with the optimiser on or off.

    %sum = add nsw i64 %a, %b
    %high = shl i64 %a, %n

becomes

    %sum = add i64 %a, %b
    %"high:usual" = icmp ult i64 %n, 64
    %"high:plain" = shl i64 %a, %n
    %high = select i1 %"high:usual", i64 %"high:plain", i64 0

`guards` and `overflow` take back what proofs show to be needless.
"""

import struct

from ..._ir import types
from ..._ir.module import Function, Instruction, Module, Value, derived
from ..._ir.parser import code, parse
from ..._model.markers import KEEP
from ..edits import copy
from ..facts import Facts

# The ends of the names of guards, which are true where the plain instruction is defined.
USUAL = "usual"
INSIDE = "inside"  # of a conversion, whose other form is right for all operands

_PROMISES = ("nsw", "nuw", "exact")
_SHIFTS = ("shl", "lshr", "ashr")
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_OPCODES = ("add", "sub", "mul", *_SHIFTS, *_DIVISIONS, "fptosi", "fptoui", "frem", "call")

# NVVM computes `frem` from a rounded quotient, but folds it exactly for constants.
_REMAINDERS = {"float": "@__nv_fmodf", "double": "@__nv_fmod"}

_FLOATS = {"float": ("f32", "f"), "double": ("f64", "d")}  # PTX's type, and its register
_REGISTERS = {16: "h", 32: "r", 64: "l"}
# Each conversion's rounding in PTX, and the sign of its result.
_CONVERSIONS = {
    "fptosi": ("rzi", "s"),
    "fptoui": ("rzi", "u"),
    "@__nv_llrint": ("rni", "s"),
    "@__nv_llrintf": ("rni", "s"),
    **{
        f"@__nv_{source}2{unsigned}{target}_{mode}": (rounding, unsigned or "s")
        for source in _FLOATS
        for unsigned in ("", "u")
        for target in ("int", "ll")
        for mode, rounding in {"rn": "rni", "rz": "rzi", "rd": "rmi", "ru": "rpi"}.items()
    },
}


def run(module: Module, facts: Facts) -> Module:
    module = module.rewritten(_define, *_OPCODES)
    called = {at.callee for _, at in module.instructions("call")}
    for kind, name in _REMAINDERS.items():
        if name in called:
            module.include(parse(f"declare {kind} {name}({kind}, {kind})"))
    return module


def _define(_: Function, at: Instruction) -> list[Instruction] | None:
    if at.opcode == "frem" and at.type in _REMAINDERS and not at.flags:  # fastmath may be inexact
        return [at._replace(opcode="call", callee=_REMAINDERS[at.type])]
    width = types.width(at.type)
    if width is None or KEEP in at.result:
        return None
    if conversion := _CONVERSIONS.get(at.callee or at.opcode):
        return _convert(at, width, *conversion)
    at = at.without(_PROMISES)
    if at.opcode == "sub" and width == 16 and at.operands[0].integer == 0:
        return _negate_short(at)
    if at.opcode in _SHIFTS:
        return _shift(at, width)
    return _divide(at, width) if at.opcode in _DIVISIONS else [at]


def _negate_short(at: Instruction) -> list[Instruction]:
    """ptxas forgets that `neg.s16` and `abs.s16` wrap around, so this hides them from NVVM."""
    wide, negated = derived(at.result, "wide"), derived(at.result, "negated")
    ptx = '"cvt.u16.u32 $0, $1;", "=h,r"'
    return code(
        f"{wide} = sext {at.operands[1]} to i32",
        f"{negated} = sub i32 0, {wide}",
        f"{at.result} = call i16 asm {ptx}(i32 {negated}) nounwind readnone",
    )


def _shift(at: Instruction, width: int) -> list[Instruction]:
    """An amount that is negative, or not below the width, moves every bit out."""
    value, amount = at.operands
    if amount.integer is not None and 0 <= amount.integer < width:
        return [at]
    last, zero = Value(at.type, str(width - 1)), Value(at.type, "0")
    if amount.integer is not None:
        keeps_sign = at.opcode == "ashr"
        return [at._replace(operands=(value, last))] if keeps_sign else copy(at.result, zero)
    usual, plain = derived(at.result, USUAL), derived(at.result, "plain")
    guard = f"{usual} = icmp ult {amount}, {width}"
    if at.opcode == "ashr":
        limit = code(guard, f"{plain} = select i1 {usual}, {amount}, {last}")
        return [*limit, at._replace(operands=(value, Value(at.type, plain)))]
    choice = f"{at.result} = select i1 {usual}, {at.type} {plain}, {zero}"
    return [*code(guard), at._replace(result=plain), *code(choice)]


def _divide(at: Instruction, width: int) -> list[Instruction]:
    """Divide by 1 in place of 0, and in place of -1 where the quotient wraps around to itself."""
    left, right = at.operands
    if right.integer is not None and right.integer not in (0, -1, 2**width - 1):
        return [at]
    usual, divisor = derived(at.result, USUAL), derived(at.result, "divisor")
    lines = [f"{usual} = icmp ne {right}, 0"]
    if at.opcode[0] == "s":
        a, b, c, d = (derived(at.result, f"test{number}") for number in range(4))
        lines = [
            f"{a} = icmp ne {right}, 0",
            f"{b} = icmp ne {right}, -1",
            f"{c} = icmp ne {left}, {-(2 ** (width - 1))}",
            f"{d} = or i1 {b}, {c}",
            f"{usual} = and i1 {a}, {d}",
        ]
    lines.append(f"{divisor} = select i1 {usual}, {right}, {at.type} 1")
    return [*code(*lines), at._replace(operands=(left, Value(at.type, divisor)))]


def _convert(at: Instruction, width: int, rounding: str, sign: str) -> list[Instruction] | None:
    """A float that does not fit gives what PTX's `cvt` gives, which no compiler can fold away."""
    (value,) = at.operands
    bits = max(width, 16)  # PTX has no narrower register
    if value.type not in _FLOATS or bits not in _REGISTERS:
        return None
    source, register = _FLOATS[value.type]
    low, high, inside, plain, whole, exact = (
        derived(at.result, part) for part in ("low", "high", INSIDE, "plain", "whole", "exact")
    )
    bound = 2.0 ** (width - 2)  # far enough from the limit for any rounding
    ptx = f'"cvt.{rounding}.{sign}{bits}.{source} $0, $1;", "={_REGISTERS[bits]},{register}"'
    return [
        at._replace(result=plain),
        *code(
            f"{low} = fcmp oge {value}, {_spelled(-bound if sign == 's' else 0)}",
            f"{high} = fcmp ole {value}, {_spelled(bound)}",
            f"{inside} = and i1 {low}, {high}",
            f"{whole} = call i{bits} asm {ptx}({value}) nounwind readnone",
            f"{exact} = {'trunc' if width < bits else 'bitcast'} i{bits} {whole} to {at.type}",
            f"{at.result} = select i1 {inside}, {at.type} {plain}, {at.type} {exact}",
        ),
    ]


def _spelled(number: float) -> str:
    return f"0x{struct.pack('>d', number).hex().upper()}"
