"""The address of an element: negative indices only where they can occur, and 32-bit offsets.

An element lies inside its array. So when every array is small, its offset fits 32 bits whatever
the index was computed from, and that needs no proof.
"""

from collections.abc import Iterator

from ..code import Code, Edits, Instruction, copy
from ..prover import Proofs, Question, Value
from .narrowing import compute

_WRAP = [
    "{t} = icmp slt {T} {0}, 0",
    "{u} = add {T} {0}, {1}",
    "{int} = select i1 {t}, {T} {u}, {T} {0}",
]
_OFFSET = ["{t} = mul nsw {T} {0}, {1}", "{int} = add nsw {T} {t}, {2}"]


def _meaning(name: str, arity: int, steps: list[str]) -> str:
    operands = [f"%operand{number}" for number in range(arity)]
    body = (
        "\n".join(steps).replace(" nsw", "").format(*operands, T="i64", t="%t", u="%u", int="%int")
    )
    parameters = ", ".join(f"i64 {name}" for name in operands)
    return f'define i64 @"cubinet:{name}"({parameters}) {{\n{body}\nret i64 %int\n}}\n'


MEANINGS = _meaning("wrap", 2, _WRAP) + _meaning("offset", 3, _OFFSET)


def questions(code: Code) -> Iterator[Question]:
    return ((call, index) for call, (index, _) in code.markers("wrap"))


def expand(code: Code, proofs: Proofs, edits: Edits, wide: set[Value], *, small: bool) -> None:
    def replace(call: Instruction, steps: list[str], operands: list[str]) -> None:
        narrow = small and (call.function, call.result) not in wide
        edits.instructions[call] = compute(call, steps, operands, narrow=narrow)

    for call, (index, extent) in code.markers("wrap"):
        if proofs.non_negative(call, index):
            edits.instructions[call] = [copy(call.result, "i64", index)]
        else:
            replace(call, _WRAP, [index, extent])
    for call, operands in code.markers("offset"):
        replace(call, _OFFSET, operands)
