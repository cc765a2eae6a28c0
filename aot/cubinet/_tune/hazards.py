"""What a kernel does that copies of its arguments cannot contain."""

from .._ir import linking, tokens
from .._ir.module import Instruction, Module
from .._ir.parser import parse
from .._model.manifest import Type
from .._model.program import Lowered
from .._optimizer.communication import Reach, makes_addresses, reach_of
from .._optimizer.mapping import obstacles


def examine(lowered: Lowered) -> tuple[str, bool]:
    """Why it must run only once, or "". And whether its atomics add floats."""
    program = lowered.program
    if not lowered.optimize:
        return "the optimiser is off for it", False
    if any(not link.builtin for link in program.links):
        return "it links code that cubinet cannot see into", False
    if program.cooperative:
        return "its threads wait for the whole grid", False
    module = linking.link(map(parse, program.modules))
    helpers = obstacles.atomic_helpers(module, tokens.spell("@", program.entry))
    if any(map(_has_pointer, lowered.types)) or makes_addresses(module):
        return "it may write memory outside its arrays, which cannot be copied", False
    sums = any(_adds_floats(at, function.name in helpers) for function, at in module.instructions())
    return _side_effect(module, helpers), sums


def _has_pointer(type_: Type) -> bool:
    inner = [*type_.get("items", ()), *([type_["item"]] if "item" in type_ else ())]
    return type_["kind"] == "pointer" or any(map(_has_pointer, inner))


def _side_effect(module: Module, helpers: set[str]) -> str:
    defined = {function.name for function in module.functions}
    for function, at in module.instructions():
        if at.callee == "@vprintf":
            return "it prints"
        known = function.name in helpers or obstacles.is_shim(at)
        if not known and reach_of(at, defined) == Reach.ANYONE:
            return "it uses fences, sleeps or inline PTX, so it may wait for something outside it"
    return ""


def _adds_floats(at: Instruction, in_helper: bool) -> bool:
    """A helper is an atomic that is written out as a loop."""
    if at.opcode == "atomicrmw":
        return "fadd" in at.flags or "fsub" in at.flags
    return "atomic.load.add.f" in at.callee or (in_helper and at.opcode in ("fadd", "fsub"))
