"""Ways to find and to write instructions that several passes share."""

from collections.abc import Iterator, Sequence

from .._ir.module import Function, Instruction, Module, Value, derived
from .._ir.parser import code, parse
from .._model.markers import KEEP, PREFIX

# NVVM turns sext(trunc(a) * trunc(b)) back into 64-bit arithmetic, if it meets that before it has
# found that a and b were 32 bits wide all along. A call keeps the two apart until it is inlined.
# It would likewise move a trunc from the operands of a select to its result.
HELPERS = WIDEN, CHOOSE = "@cubinet_widen", "@cubinet_choose"
_HELPERS = parse("""
declare void @llvm.assume(i1)
define internal i64 @cubinet_widen(i32 %low) {
start:
  %whole = sext i32 %low to i64
  ret i64 %whole
}
define internal i32 @cubinet_choose(i1 %test, i32 %first, i32 %second) {
start:
  %chosen = select i1 %test, i32 %first, i32 %second
  ret i32 %chosen
}
""")


def marker(at: Instruction) -> str:
    """The name of the marker that it calls, or ""."""
    return at.callee[len(PREFIX) + 2 : -1] if at.callee.startswith(f'@"{PREFIX}') else ""


def is_wide(at: Instruction) -> bool:
    """Whether it works on i64, and the front end lets passes change it."""
    return at.operands[0].type == "i64" and KEEP not in at.result


def wide_instructions(module: Module, *opcodes: str) -> Iterator[tuple[Function, Instruction]]:
    return ((function, at) for function, at in module.instructions(*opcodes) if is_wide(at))


def copy(result: str, value: Value) -> list[Instruction]:
    """An instruction that gives `value` another name."""
    return [Instruction(result, "bitcast", value.type, (value,))]


def compute(
    at: Instruction, steps: Sequence[str], operands: Sequence[Value], *, narrow: bool
) -> list[Instruction]:
    """Instructions that give the result of `at`, from the low halves of `operands` if `narrow`.

    In a step, {T} is the integer type, {0}, {1}, ... are the operands, {t} to {x} are temporaries,
    and the result is {int} if it is an integer of that type, or else {result}.
    """
    names = {name: derived(at.result, name) for name in "tuvwx"} | {"result": at.result}
    if not narrow:
        given = [operand.name for operand in operands]
        return code(*(step.format(*given, T="i64", int=at.result, **names) for step in steps))
    halves, low = (
        [derived(at.result, str(n)) for n in range(len(operands))],
        derived(at.result, "32"),
    )
    lines = [f"{half} = trunc {whole} to i32" for half, whole in zip(halves, operands, strict=True)]
    lines += (step.format(*halves, T="i32", int=low, **names) for step in steps)
    if steps[-1].startswith("{int}"):
        lines.append(f"{at.result} = call i64 @cubinet_widen(i32 {low})")
    return code(*lines)


def with_helpers(module: Module) -> Module:
    """Add the helpers that `compute` and the passes have called, and drop unused markers."""
    called = {at.callee for _, at in module.instructions("call")}
    module.include(
        Module({name: each for name, each in _HELPERS.symbols.items() if name in called})
    )
    for name in [name for name in module.symbols if name.startswith(f'@"{PREFIX}')]:
        if name not in called:
            del module.symbols[name]
    return module


def change_parameter(function: Function, old: str, name: str, *attributes: str) -> None:
    """Give the parameter `old` this name and more attributes. The body stays as it is."""
    function.parameters = [
        Value(each.type, name, each.attributes + attributes) if each.name == old else each
        for each in function.parameters
    ]
