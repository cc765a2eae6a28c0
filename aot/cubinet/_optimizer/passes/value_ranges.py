"""What is known of a kernel's inputs, and the tests of a sign that this settles.

Numba tests signs for floor division, remainders and slices. Indices are in `indexing`.
"""

from collections.abc import Iterator

from ..._model.manifest import Condition
from ..arguments import Argument
from ..code import VALUE, Code, Edits, copy
from ..prover import Proofs, Question

SMALL = 2**30  # the bound of the `small` conditions: two such numbers add up in 32 bits

# The least value and the limit that CUDA sets, for x, y and z.
_REGISTERS = {
    "tid": (0, (1024, 1024, 64)),
    "ntid": (1, (1025, 1025, 65)),
    "ctaid": (0, (2**31 - 1, 65535, 65535)),
    "nctaid": (1, (2**31, 65536, 65536)),
}
_SIGN_TEST = rf"icmp slt i64 ({VALUE}), 0"


def assumptions(arguments: list[Argument], conditions: list[Condition]) -> list[str]:
    """Instructions that tell the prover what holds at the start of a launch."""
    lines: list[str] = []

    def compute(text: str) -> str:
        name = f'%"assumed:{len(lines)}"'
        lines.append(f"{name} = {text}")
        return name

    def assume(kind: str, value: str, least: int, limit: int) -> None:
        for test, bound in (("uge", least), ("ult", limit)):
            lines.append(
                f"call void @llvm.assume(i1 {compute(f'icmp {test} {kind} {value}, {bound}')})"
            )

    def register(name: str, axis: str) -> str:
        return compute(
            f"sext i32 {compute(f'call i32 @llvm.nvvm.read.ptx.sreg.{name}.{axis}()')} to i64"
        )

    for argument in arguments:
        small = argument.condition("small") in conditions
        for kind, name in argument.sizes if small or argument.type["kind"] == "array" else ():
            assume(kind, name, 0, SMALL if small else 2**63)
    for axis in "xyz":
        values = {name: register(name, axis) for name in _REGISTERS}
        for name, (least, limits) in _REGISTERS.items():
            assume("i64", values[name], least, limits["xyz".index(axis)])
        if axis == "x" and {"kind": "small_grid"} in conditions:  # y and z are small as it is
            for name, least in (("ctaid", 0), ("nctaid", 1)):
                assume("i64", values[name], least, SMALL)
                assume("i64", compute(f"mul i64 {values['ntid']}, {values[name]}"), least, SMALL)
    return lines


def questions(code: Code) -> Iterator[Question]:
    return ((at, found[1]) for at, found in code.matching(_SIGN_TEST))


def settle_signs(code: Code, proofs: Proofs, edits: Edits) -> None:
    for at, found in code.matching(_SIGN_TEST):
        if proofs.non_negative(at, found[1]):
            edits.instructions[at] = [copy(at.result, "i1", "false")]
