"""What is known of a kernel's inputs, as instructions for the prover."""

from .._ir.module import Instruction
from .._ir.parser import code
from .facts import Facts

SMALL = 2**30  # the bound of the `small` conditions: two such numbers add up in 32 bits

# The least value and the limit that CUDA sets, for x, y and z.
REGISTERS = {
    "tid": (0, (1024, 1024, 64)),
    "ntid": (1, (1025, 1025, 65)),
    "ctaid": (0, (2**31 - 1, 65535, 65535)),
    "nctaid": (1, (2**31, 65536, 65536)),
}


def assumptions(facts: Facts) -> list[Instruction]:
    """What holds at the start of a launch that meets the conditions."""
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

    for argument in facts.arguments:
        small = argument.condition("small") in facts.conditions
        for kind, name, _ in argument.sizes if small or argument.is_array else ():
            assume(kind, name, 0, SMALL if small else 2**63)
    for parameter, value in facts.constants.items():
        same = compute(f"icmp eq {parameter.type} {parameter.name}, {value}")
        lines.append(f"call void @llvm.assume(i1 {same})")
    for axis in "xyz":
        values = {name: register(name, axis) for name in REGISTERS}
        for name, (least, limits) in REGISTERS.items():
            assume("i64", values[name], least, limits["xyz".index(axis)])
        if axis == "x" and {"kind": "small_grid"} in facts.conditions:  # y and z are small as it is
            for name, least in (("ctaid", 0), ("nctaid", 1)):
                assume("i64", values[name], least, SMALL)
                assume("i64", compute(f"mul i64 {values['ntid']}, {values[name]}"), least, SMALL)
    return code(*lines)
