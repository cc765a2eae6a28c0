"""The address of an element: negative indices only where they can occur, and 32-bit offsets.

An element lies inside its array. So when every array is small, its offset fits 32 bits whatever
the index was computed from, and that needs no proof.

    %row = call i64 @"cubinet:wrap"(i64 %i, i64 %rows)
    %at = call i64 @"cubinet:offset"(i64 %row, i64 %columns, i64 %j)

becomes, if %i is proved not to be negative,

    %row = bitcast i64 %i to i64
    %"at:t" = mul nsw i64 %row, %columns
    %at = add nsw i64 %"at:t", %j
"""

from collections.abc import Iterator

from ..._ir.module import Function, Instruction, Module
from ..edits import compute, copy, marker, with_helpers
from ..facts import Facts, Key

_STEPS = {
    "wrap": [
        "{t} = icmp slt {T} {0}, 0",
        "{u} = add {T} {0}, {1}",
        "{int} = select i1 {t}, {T} {u}, {T} {0}",
    ],
    "offset": ["{t} = mul nsw {T} {0}, {1}", "{int} = add nsw {T} {t}, {2}"],
}


def _meaning(name: str, arity: int) -> str:
    operands = [f"%operand{number}" for number in range(arity)]
    steps = "\n".join(_STEPS[name]).replace(" nsw", "")
    body = steps.format(*operands, T="i64", t="%t", u="%u", int="%int")
    parameters = ", ".join(f"i64 {name}" for name in operands)
    return f'define i64 @"cubinet:{name}"({parameters}) {{\n{body}\nret i64 %int\n}}\n'


MEANINGS = _meaning("wrap", 2) + _meaning("offset", 3)


def questions(module: Module) -> Iterator[Key]:
    calls = module.instructions("call")
    return ((function.name, at.operands[0].name) for function, at in calls if marker(at) == "wrap")


def run(module: Module, facts: Facts) -> Module:
    small = facts.small

    def expand(function: Function, call: Instruction) -> list[Instruction] | None:
        if (name := marker(call)) not in _STEPS:
            return None
        if name == "wrap" and facts.proofs.not_negative(function, call.operands[0]):
            return copy(call.result, call.operands[0])
        narrow = small and (function.name, call.result) not in facts.wide
        return compute(call, _STEPS[name], call.operands, narrow=narrow)

    return with_helpers(module.rewritten(expand, "call"))
