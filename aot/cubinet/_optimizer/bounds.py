"""Find the extents and integer arguments that decide how long the innermost loops run."""

from .._ir import cfg
from .._ir.module import CASTS, Function
from .._model.manifest import Condition
from .facts import Facts

_BLOCK_INDEX = "@llvm.nvvm.read.ptx.sreg.ctaid."
_ARITHMETIC = tuple(f"@llvm.{name}." for name in ("smax", "smin", "umax", "umin", "usub", "ssub"))


def loop_bounds(facts: Facts) -> list[Condition]:
    """As `equals` conditions with no value. `facts` are those of the general variant.

    One that a thread's index is tested against is the size of the problem, and does not count.
    """
    function = facts.proofs.remainder.function(facts.entry)
    made_from = {
        at.result: [value.name for value in at.operands if value.type != "label"]
        for at in function.instructions
        if at.opcode not in ("load", "call", "atomicrmw") or at.callee.startswith(_ARITHMETIC)
    }
    loops, graph = cfg.loops(function), cfg.successors(function)
    halts = {label for label, block in function.blocks.items() if block[-1].opcode == "unreachable"}
    tests = [
        function.blocks[label][-1].operands[0].name
        for loop in loops
        if not any(other.blocks < loop.blocks for other in loops)
        for label in loop.blocks
        if set(graph[label]) - loop.blocks - halts
    ]
    names = cfg.reachable(made_from, tests) - _problem_sizes(function, made_from)
    for array in (argument for argument in facts.arguments if argument.is_array):
        if any(count.name in names for count in array.parts("count")):
            names.update(extent.name for extent in array.parts("extent"))
    return facts.sizes_among(names)


def _problem_sizes(function: Function, made_from: dict[str, list[str]]) -> set[str]:
    users: dict[str, list[str]] = {}
    for name, operands in made_from.items():
        for operand in operands:
            users.setdefault(operand, []).append(name)
    blocks = (at.result for at in function.instructions if at.callee.startswith(_BLOCK_INDEX))
    indices, definitions = cfg.reachable(users, blocks), function.definitions()
    found = set()
    for at in function.instructions:
        if at.opcode == "icmp" and indices.intersection(at.locals):
            for name in at.locals:
                made = definitions.get(name)
                found.add(made.operands[0].name if made and made.opcode in CASTS else name)
    return found
