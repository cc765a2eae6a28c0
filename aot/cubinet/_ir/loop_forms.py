"""Give loops one way in and one way round, and move constant integers out of them."""

from . import cfg, editing, folding
from .module import Function


def normalise(function: Function) -> bool:
    """Each header gets two sources: a block before the loop that only jumps to it, and a latch.

    Returns false if a loop can be entered elsewhere than at its header.
    """
    fresh = editing.namer(function)
    backward = cfg.predecessors(cfg.successors(function))
    loops = cfg.loops(function)
    for loop in loops:
        if any(not loop.blocks.issuperset(backward[each]) for each in loop.blocks - {loop.header}):
            return False
    for loop in loops:
        for inside in (False, True):
            sources = [each for each in backward[loop.header] if (each in loop.blocks) == inside]
            editing.gather(function, sources, loop.header, fresh)
    folding.fold_instructions(function)
    return True


def entrance(function: Function, loop: cfg.Loop) -> str:
    """The block before a loop."""
    graph = cfg.successors(function)
    return next(each for each in graph if loop.header in graph[each] and each not in loop.blocks)


def hoist(function: Function) -> None:
    """Compute before each loop the cheap values that do not change in it."""
    for loop in cfg.loops(function):
        blocks = [block for label, block in function.blocks.items() if label in loop.blocks]
        inside = {at.result for block in blocks for at in block}
        before = function.blocks[entrance(function, loop)]
        for block in blocks:
            kept = []
            for at in block:
                if at.opcode in folding.CHEAP and inside.isdisjoint(at.locals):
                    inside.remove(at.result)
                    before.insert(-1, at)
                else:
                    kept.append(at)
            block[:] = kept
