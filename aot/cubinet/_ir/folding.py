"""Fold a function in SSA form: constants, copies, dead code and needless blocks.

It is what an analysis needs to see a kernel plainly, and no more. Arithmetic on floats is never
moved or merged, so that NVVM goes on fusing the same products and sums.
"""

import operator
from collections.abc import Callable

from . import cfg, editing, types
from .module import CASTS, Function, Instruction, Value, derived

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor,
}  # fmt: skip
_TRUTHS = {"true": -1, "false": 0}
# These cost little, cannot trap and touch no memory, so they may run where they were not asked to.
CHEAP = frozenset({
    *_ARITHMETIC, "shl", "lshr", "ashr", "icmp", "fcmp", "select", "trunc", "zext", "sext",
    "bitcast", "addrspacecast", "getelementptr", "extractvalue", "insertvalue",
})  # fmt: skip
DIVISIONS = frozenset({"sdiv", "udiv", "srem", "urem"})
_REMOVABLE = {
    *CHEAP, *CASTS, *DIVISIONS, "phi", "alloca", "fadd", "fsub", "fmul", "fdiv", "frem", "fneg",
}  # fmt: skip
_LONGEST_ARM = 8  # instructions, of a branch that becomes a `select`


def fold(function: Function) -> None:
    while True:
        changed = fold_instructions(function)
        _remove_dead_code(function)
        if not (_merge_blocks(function) or changed):
            return


def constant(value: Value) -> int | None:
    """The value of an integer constant, read as signed."""
    number = _TRUTHS.get(value.name, value.integer)
    if number is None or not (bits := types.width(value.type)):
        return None
    return wrapped(number, bits)


def wrapped(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


def merge_repeats(function: Function) -> None:
    """Give one name to cheap instructions and divisions that compute the same."""
    nearest, same = cfg.dominators(function), dict[str, str]()
    seen: dict[Instruction, list[tuple[str, str]]] = {}
    for label in cfg.forward_order(function):
        kept = []
        for old in function.blocks[label]:
            at = editing.substituted(old, same)
            if at.opcode in CHEAP or at.opcode in DIVISIONS:
                earlier = seen.setdefault(at._replace(result="", metadata=()), [])
                found = (name for home, name in earlier if cfg.dominates(nearest, home, label))
                if name := next(found, None):
                    same[at.result] = name
                    continue
                earlier.append((label, at.result))
            kept.append(at)
        function.blocks[label] = kept
    editing.substitute(function, same)


def fold_instructions(function: Function) -> bool:
    """It also puts the blocks in forward order, and drops those that cannot be reached."""
    _drop_unreachable(function)
    reached = set(list(function.blocks)[:1])
    same: dict[str, str] = {}
    definitions: dict[str, Instruction] = {}
    changed = False
    for label, block in function.blocks.items():
        if label not in reached:  # there, a value may have become its own operand
            continue
        kept = []
        for old in block:
            at = editing.substituted(old, same)
            if at.result and (name := simpler(at, definitions)):
                same[at.result] = name
            else:
                definitions[at.result] = at
                kept.append(at)
        block[:] = kept
        end = block[-1]
        if end.opcode == "br" and (truth := constant(end.operands[0])) is not None:
            taken, left = editing.targets(block)[:: 1 if truth else -1]
            block[-1], changed = editing.jump(taken), True
            editing.change_source(function.blocks[left], label, ())
        reached.update(editing.targets(block))
    if changed:
        _drop_unreachable(function)
    editing.substitute(function, same)
    return changed or bool(same)


def _drop_unreachable(function: Function) -> None:
    kept = {label: function.blocks[label] for label in cfg.forward_order(function)}
    for label, block in function.blocks.items():
        for target in editing.targets(block) if label not in kept else ():
            if target in kept:
                editing.change_source(kept[target], label, ())
    function.blocks = kept


def simpler(at: Instruction, definitions: dict[str, Instruction]) -> str | None:
    """A constant or an earlier value that equals the result."""
    opcode, operands = at.opcode, at.operands
    if opcode == "phi":
        values = {each.name for each in operands[::2]} - {at.result}
        return values.pop() if len(values) == 1 else None
    if opcode in DIVISIONS:
        left, right = map(constant, operands)
        if left is not None and right is not None and left >= 0 < right:
            return str(left // right if opcode.endswith("div") else left % right)
        return operands[0].name if right == 1 and opcode.endswith("div") else None
    if opcode not in CHEAP:
        return None
    first = constant(operands[0])
    if opcode == "select":
        if first is not None or operands[1].name == operands[2].name:
            return operands[1 if first else 2].name
    elif opcode == "bitcast" and operands[0].type == at.type:
        return operands[0].name
    elif opcode in ("trunc", "sext", "zext") and first is not None:
        unsigned = first % (1 << (types.width(operands[0].type) or 0))
        return _spelled(unsigned if opcode == "zext" else first, at.type)
    elif opcode in ("trunc", "bitcast") and (source := definitions.get(operands[0].name)):
        undone = ("sext", "zext") if opcode == "trunc" else ("bitcast",)
        if source.opcode in undone and source.operands[0].type == at.type:
            return source.operands[0].name
    elif opcode in ("lshr", "ashr") and first is not None and first >= 0 and at.type != "i1":
        amount = constant(operands[1])
        return str(first >> amount) if amount is not None and amount >= 0 else None
    elif opcode in _ARITHMETIC or opcode == "icmp":
        return _simpler_binary(at, first, constant(operands[1]))
    return None


def _simpler_binary(at: Instruction, left: int | None, right: int | None) -> str | None:
    if left is not None and right is not None:
        if at.opcode != "icmp":
            return _spelled(_ARITHMETIC[at.opcode](left, right), at.type)
        (test,), modulus = at.flags, 1 << (types.width(at.operands[0].type) or 0)
        if test[0] == "u":
            left, right = left % modulus, right % modulus
        return _spelled(getattr(operator, test[-2:])(left, right), "i1")
    known, other = (right, at.operands[0]) if left is None else (left, at.operands[1])
    if known is None or at.opcode == "icmp" or (at.opcode == "sub" and right is None):
        return None
    if known == {"mul": 1, "and": -1}.get(at.opcode, 0):
        return other.name
    absorbs = known == {"mul": 0, "and": 0, "or": -1}.get(at.opcode)
    return _spelled(known, at.type) if absorbs else None


def _spelled(number: int, kind: str) -> str:
    number = wrapped(number, types.width(kind) or 0)
    return ("true" if number else "false") if kind == "i1" else str(number)


def _remove_dead_code(function: Function) -> None:
    needs, roots = {}, []
    for at in function.instructions:
        if at.opcode in _REMOVABLE or (at.opcode == "load" and not at.flags):
            needs[at.result] = at.locals
        else:
            roots += at.locals
    dead = needs.keys() - cfg.reachable(needs, roots)
    for block in function.blocks.values():
        block[:] = [at for at in block if at.result not in dead]


def _merge_blocks(function: Function) -> bool:
    """Join each block to its only source, and make selections of short branches."""
    blocks, changed = function.blocks, False
    backward = cfg.predecessors(cfg.successors(function))
    for label in list(blocks):
        while label in blocks and (
            _absorb(function, label, backward) or _select(function, label, backward)
        ):
            changed = True
    return changed


def _absorb(function: Function, label: str, backward: cfg.Graph) -> bool:
    blocks = function.blocks
    following = editing.targets(blocks[label])
    if len(following) != 1 or backward[following[0]] != [label] or following == [label]:
        return False
    if blocks[following[0]][0].opcode == "phi":  # the next round removes it
        return False
    blocks[label][-1:] = blocks.pop(following[0])
    for target in editing.targets(blocks[label]):
        editing.change_source(blocks[target], following[0], [label])
        backward[target] = [label if each == following[0] else each for each in backward[target]]
    return True


def _select(function: Function, label: str, backward: cfg.Graph) -> bool:
    blocks = function.blocks
    sides = editing.targets(blocks[label])
    if len(sides) != 2:
        return False
    arms = [
        side
        for side in sides
        if backward[side] == [label] and len(editing.targets(blocks[side])) == 1
        if len(blocks[side]) <= _LONGEST_ARM and all(a.opcode in CHEAP for a in blocks[side][:-1])
    ]
    meetings = {editing.targets(blocks[side])[0] if side in arms else side for side in sides}
    if len(meetings) > 1 or not arms or label in meetings:
        return False
    (meeting,), condition = meetings, blocks[label].pop().operands[0]
    for arm in arms:
        blocks[label] += blocks.pop(arm)[:-1]
    sources = [side if side in arms else label for side in sides]
    for position in range(editing.phi_count(blocks[meeting])):
        at = blocks[meeting][position]
        values = editing.incoming(at)
        choices = (Value(at.type, values.pop(source)) for source in sources)
        # An arm is removed only once, so its label makes a name that is free.
        name = derived(arms[0], f"chosen{position}")
        blocks[label].append(Instruction(name, "select", at.type, (condition, *choices)))
        blocks[meeting][position] = editing.phi(at.result, at.type, values | {label: name})
    blocks[label].append(editing.jump(meeting))
    backward[meeting] = [*(each for each in backward[meeting] if each not in sources), label]
    return True
