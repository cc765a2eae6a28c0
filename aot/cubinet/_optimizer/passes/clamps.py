"""`min` and `max` of integers in 32 bits, where each is one instruction.

    %less = icmp slt i64 %a, %b
    %least = select i1 %less, i64 %a, i64 %b

becomes, after the comparison and if both are proved to fit,

    %"least:t" = bitcast i1 %less to i1
    %"least:0" = trunc i64 %a to i32
    %"least:1" = trunc i64 %b to i32
    %"least:32" = call i32 @cubinet_choose(i1 %"least:t", i32 %"least:0", i32 %"least:1")
    %least = call i64 @cubinet_widen(i32 %"least:32")

`narrowing` sees to the comparison, and asks for the proofs.
"""

from ..._ir.module import Function, Instruction, Module, derived
from ..edits import CHOOSE, compute, copy, wide_instructions, with_helpers
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    if not facts.small:
        return module
    compared = {(f.name, at.result): {*at.operands} for f, at in wide_instructions(module, "icmp")}

    def narrow(function: Function, at: Instruction) -> list[Instruction] | None:
        test, *values = at.operands
        if compared.get((function.name, test.name)) != {*values} or not all(
            facts.proofs.fits(function, value) and (function.name, value.name) not in facts.wide
            for value in values
        ):
            return None
        step = f"{{int}} = call i32 {CHOOSE}(i1 {{t}}, i32 {{0}}, i32 {{1}})"
        return [*copy(derived(at.result, "t"), test), *compute(at, [step], values, narrow=True)]

    return with_helpers(module.rewritten(narrow, "select"))
