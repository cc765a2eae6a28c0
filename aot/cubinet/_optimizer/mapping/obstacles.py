"""What in a kernel's text ties its threads to the blocks and warps that were asked for."""

from ..._ir import types
from ..._ir.module import Function, Instruction, Module
from ..._ir.symbol_names import SHARED
from ..communication import Reach, reach_of

REGISTER = "@llvm.nvvm.read.ptx.sreg."
_PLAIN_REGISTERS = tuple(
    REGISTER + name for name in ("tid.", "ntid.", "ctaid.", "nctaid.", "warps")
)
_ATOMIC = "@llvm.nvvm.atomic."
# In the name of a shim, these say that it is more than arithmetic on 16-bit floats.
_LOUD_SHIMS = ("atomic", "shfl", "__ld", "__st")


class Obstacle(Exception):
    """Why a kernel's threads must run as asked. It completes "... because"."""


def check(module: Module, entry: str) -> None:
    """Raise `Obstacle` for what no analysis could make up for."""
    if any(variable.space == SHARED for variable in module.variables):
        raise Obstacle("it uses shared memory")
    defined, helpers = {each.name for each in module.functions}, atomic_helpers(module, entry)
    for function, at in module.instructions():
        if function.name not in helpers and (cause := _objection(at, defined)):
            raise Obstacle(cause)


def atomic_helpers(module: Module, entry: str) -> set[str]:
    """The front end's atomics that repeat a compare-and-swap. Their loops wait for nobody."""
    return {each.name for each in module.functions if each.name != entry and _is_update(each)}


def is_atomic(at: Instruction, helpers: set[str]) -> bool:
    """Whether it is an atomic update. The address is its first operand."""
    return at.opcode == "atomicrmw" or at.callee.startswith(_ATOMIC) or at.callee in helpers


def is_shim(at: Instruction) -> bool:
    """Whether it calls the front end's C++ for 16-bit floats, which always returns 0."""
    return at.callee.endswith("_nbst") and not any(word in at.callee for word in _LOUD_SHIMS)


def _is_update(function: Function) -> bool:
    if not function.parameters or not types.is_pointer(function.parameters[0].type):
        return False
    body = function.instructions
    polls = any(at.opcode == "load" and "volatile" in at.flags for at in body)
    opcodes = {at.opcode for at in body}
    return polls and "cmpxchg" in opcodes and opcodes.isdisjoint({"store", "call"})


def _objection(at: Instruction, defined: set[str]) -> str:
    if at.callee == "@vprintf":
        return "it prints, and the lines would come in another order"
    if at.opcode == "cmpxchg":
        return "it uses compare-and-swap, so its threads may wait for one another"
    if is_atomic(at, set()) or is_shim(at):
        return ""
    special = at.callee.startswith(REGISTER) and not at.callee.startswith(_PLAIN_REGISTERS)
    if special or "%" in (at.assembly or ("",))[0]:
        return "it reads its lane or another register of the hardware"
    return {
        Reach.NOBODY: "",
        Reach.THIS_LAUNCH: "it uses barriers or warp operations",
        Reach.ANYONE: "it uses fences, sleeps, cache hints or code that cubinet cannot see into",
    }[reach_of(at, defined)]
