"""Find the loops in which a thread may be waiting for another one to write to memory."""

import re

from . import abi
from .flow import Loop
from .text import NAME, Function, Module

_WATCHES = re.compile(r"= (atomicrmw|cmpxchg|load atomic|load volatile) |^fence ")
_VALUE = re.compile(rf"%({NAME})")


def watchers(module: Module) -> set[str]:
    """The functions that can see what another thread writes meanwhile, and their callers."""
    found = {
        name
        for name, function in module.functions.items()
        if any(map(_WATCHES.search, function.instructions()))
    }
    return found | module.users_of(found)


def updates(module: Module) -> set[str]:
    """Numba's atomics that repeat a compare-and-swap. Their loops wait for nobody."""
    texts = {name: str(function) for name, function in module.functions.items()}
    return {name for name, text in texts.items() if "load volatile" in text and "cmpxchg" in text}


def polls(function: Function, loop: Loop, atomics: set[str]) -> bool:
    """Whether what the loop sees of other threads can decide how it goes on.

    All that it calls to see them must be inlined, except for the functions in `atomics`.
    """
    lines = [line for label in loop.blocks for line in function.blocks[label]]
    if any(line.startswith("fence ") for line in lines):
        return True  # which lets a plain load see a change
    seen = {
        line[1:].partition(" = ")[0]
        for line in lines
        if _WATCHES.search(line) or atomics.intersection(re.findall(rf"@({NAME})", line))
    }
    variables = {line[1:].partition(" ")[0] for line in function.entry if " = alloca " in line}
    # At a barrier, another thread can take over what this one saw.
    shares = any(abi.SUSPEND in line for line in lines)
    known = 0
    while len(seen) > known:
        known = len(seen)
        for line in lines:
            result, _, operation = line.rpartition(" = ")
            operands = set(_VALUE.findall(operation))
            if operands & seen:
                if shares or line.startswith(("br ", "switch ")):
                    return True
                seen.update(_VALUE.findall(result), operands & variables)
    return False
