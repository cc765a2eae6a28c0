"""Find the loops in which a thread may be waiting for another one to write to memory."""

from ..._ir.cfg import Loop
from ..._ir.module import Function, Instruction, Module
from . import abi


def watchers(module: Module) -> set[str]:
    """The functions that can see what another thread writes meanwhile, and their callers."""
    found = {function.name for function, at in module.instructions() if _watches(at)}
    return found | module.users_of(found)


def updates(module: Module) -> set[str]:
    """Atomics that repeat a compare-and-swap after a volatile load. Their loops wait for nobody."""
    swap = {function.name for function, _ in module.instructions("cmpxchg")}
    loads = module.instructions("load")
    return swap & {function.name for function, at in loads if "volatile" in at.flags}


def polls(function: Function, loop: Loop, atomics: set[str]) -> bool:
    """Whether what the loop sees of other threads can decide how it goes on.

    All that it calls to see them must be inlined, except for the functions in `atomics`.
    """
    body = [at for label in loop.blocks for at in function.blocks[label]]
    if any(at.opcode == "fence" for at in body):
        return True  # which lets a plain load see a change
    seen = {at.result for at in body if _watches(at) or at.callee in atomics}
    variables = {at.result for at in function.entry if at.opcode == "alloca"}
    # At a barrier, another thread can take over what this one saw.
    shares = any(at.callee == f"@{abi.SUSPEND}" for at in body)
    known = 0
    while len(seen) > known:
        known = len(seen)
        for at in body:
            if seen.intersection(at.locals):
                if shares or at.opcode in ("br", "switch"):
                    return True
                seen.update([at.result], variables.intersection(at.locals))
    return False


def _watches(at: Instruction) -> bool:
    if at.opcode == "load":
        return "atomic" in at.flags or "volatile" in at.flags
    return at.opcode in ("atomicrmw", "cmpxchg", "fence")
