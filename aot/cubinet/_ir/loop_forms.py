"""Give loops one way in and one way round, move constant integers out, and write short ones out."""

from . import cfg, editing, folding
from .module import CASTS, Function, Value

_ARITHMETIC = folding.CHEAP | folding.DIVISIONS | CASTS | {"fadd", "fsub", "fmul", "fdiv", "fneg"}
_MOST_BLOCKS = 24  # that a loop may pass through, and still be written out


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


def write_out(function: Function, loop: cfg.Loop) -> bool:
    """Replace a short loop that only computes, and whose way is known, as that of `x ** 2` is.

    The loop must be normalised. Its blocks stay, and can no longer be reached.
    """
    before, fresh = entrance(function, loop), editing.namer(function)
    source, label, now, steps = before, loop.header, dict[str, str](), []
    for _ in range(_MOST_BLOCKS):
        block = function.blocks[label]
        count = editing.phi_count(block)
        values = {at.result: editing.incoming(at)[source] for at in block[:count]}
        now |= {name: now.get(value, value) for name, value in values.items()}
        for old in block[count:-1]:
            if old.opcode not in _ARITHMETIC:
                return False
            at = old.renamed(now)._replace(result=fresh())
            now[old.result] = folding.simpler(at, {}) or at.result
            steps.append(at)
        test, sides = block[-1].operands[0].name, editing.targets(block)
        truth = folding.constant(Value("i1", now.get(test, test))) if len(sides) > 1 else 1
        if truth is None:
            return False
        source, label = label, sides[0 if truth else 1]
        if label not in loop.blocks:
            function.blocks[before][-1:] = [*steps, editing.jump(label)]
            editing.change_source(function.blocks[label], source, [source, before])
            editing.substitute(function, now)
            return True
    return False
