"""32-bit arithmetic wherever it is proved to give the same result.

Numba computes in int64, for which a GPU has neither registers nor instructions. Divisions and
conversions to floats are always worth narrowing. The rest is only if offsets are narrow too, or
else each result must be widened again.

    %sum = add i64 %a, %b

becomes, if all three are proved to fit,

    %"sum:0" = trunc i64 %a to i32
    %"sum:1" = trunc i64 %b to i32
    %"sum:32" = add nsw i32 %"sum:0", %"sum:1"
    %sum = call i64 @cubinet_widen(i32 %"sum:32")
"""

from collections.abc import Iterator

from ..._ir.module import Function, Instruction, Module
from ..edits import compute, is_wide, wide_instructions, with_helpers
from ..facts import Facts, Key

DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_ARITHMETIC = ("add", "sub", "mul", "and", "or", "xor")
_OPCODES = (*_ARITHMETIC, *DIVISIONS, "icmp", "sitofp")


def questions(module: Module) -> Iterator[Key]:
    for function, at in wide_instructions(module, *_OPCODES):
        values = (at.value, *at.operands) if at.opcode in _ARITHMETIC else at.operands
        yield from ((function.name, value.name) for value in values)


def run(module: Module, facts: Facts) -> Module:
    proofs, small = facts.proofs, facts.small

    def narrow(function: Function, at: Instruction) -> list[Instruction] | None:
        if not is_wide(at):
            return None
        values = (at.value, *at.operands) if at.opcode in _ARITHMETIC else at.operands
        fit = all(proofs.fits(function, value) for value in values)
        if at.opcode in DIVISIONS:
            top, bottom = (proofs.not_negative(function, value) for value in values)
            # With a negative divisor, the quotient of -2**31 might not fit.
            worth_it = bottom and (top or (fit and at.opcode[0] == "s"))
            step = "{int} = " + ("u" if top else "s") + at.opcode[1:] + " {T} {0}, {1}"
        elif at.opcode == "sitofp":
            step, worth_it = "{result} = sitofp {T} {0} to " + at.type, fit
        else:
            flags = {"icmp": at.flags, "and": (), "or": (), "xor": ()}.get(at.opcode, ("nsw",))
            result = "{result}" if at.opcode == "icmp" else "{int}"
            step = " ".join([result, "=", at.opcode, *flags, "{T} {0}, {1}"])
            wide = any((function.name, value.name) in facts.wide for value in values)
            worth_it = small and fit and not wide
        return compute(at, [step], at.operands, narrow=fit) if worth_it else None

    return with_helpers(module.rewritten(narrow, *_OPCODES))
