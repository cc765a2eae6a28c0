"""Write the code of a real thread, which runs one or more asked threads.

Joined threads run in step: each instruction is repeated for all of them before the next, and only
once for all that would compute the same. With two threads along i,

    for k in range(n):                     for k in range(n):
        total += a[i, k] * b[k, j]   -->       shared = b[k, j]
                                               total0 += a[i, k] * shared
                                               total1 += a[i + 1, k] * shared

That is an order in which a warp could have run them, and each keeps the order of its own loads and
stores. So it needs no proof that arrays do not overlap.
"""

import math

from ..._ir import cfg, cloning, editing
from ..._ir.module import Function, Instruction, Module, Node, Value, derived
from ..._ir.parser import code, parse
from .body import Body
from .divergence import Divergence, Fork
from .flattening import BLOCK, GRID, THREAD
from .layout import Lane, Layout
from .obstacles import REGISTER

MOST_REGISTERS = 128  # of joined threads

_START, _RESTART, _END = (f'%"real:{name}"' for name in ("start", "restart", "end"))
_FIRST: Lane = (0, 0, 0)
_BOUNDS = ('!"maxntid', '!"reqntid', '!"minctasm"', '!"maxclusterrank"')
_DECLARATIONS = parse(
    "\n".join(f"declare i32 {REGISTER}{name}.{a}()" for name in ("tid", "ctaid") for a in "xyz")
    + "\ndeclare void @llvm.assume(i1)"
)


def joined(body: Body, layout: Layout, divergence: Divergence) -> Module:
    """The module of a variant with this layout. Its entry keeps its values in variables."""
    module, old = body.module.copy(), body.function
    writer = _Writer(body, layout, divergence)
    function = module.function(old.name)
    function.parameters += [Value("i32", name) for name in GRID + BLOCK]
    function.blocks = writer.blocks(_no_unrolling(module))
    module.include(_DECLARATIONS)
    _declare(module, old, function, _bounds(body, layout))
    return module


def length(layout: Layout, divergence: Divergence) -> int:
    """No fewer instructions than `joined` would write."""
    blocks = divergence.function.blocks
    forks = (fork for fork in divergence.forks.values() if fork.kind != "restart")
    copies = [*blocks, *(label for fork in forks for label in fork.region)]
    return layout.factor * sum(len(blocks[label]) for label in copies)


def _no_unrolling(module: Module) -> str:
    loop, hint = (f"!{module.free_node + n}" for n in range(2))
    module.nodes[loop] = Node("!", (("", loop), ("", hint)), distinct=True)
    module.nodes[hint] = Node("!", (("", '!"llvm.loop.unroll.disable"'),))
    return loop


def _bounds(body: Body, layout: Layout) -> dict[str, int]:
    """The launch bounds of the real block.

    Without a least number of blocks, ptxas would spill to fit joined threads in 32 registers.
    """
    threads = math.prod(layout.block)
    if layout.joined:
        registers = MOST_REGISTERS if body.loops or layout.factor > 8 else MOST_REGISTERS // 2
        return {"maxntidx": threads, "minctasm": min(8, max(1, 65536 // (registers * threads)))}
    annotations = (node.values[1:2] for node in body.module.nodes.values())
    return {"maxntidx": threads} if ['!"maxntidx"'] in annotations else {}


def _declare(module: Module, old: Function, new: Function, bounds: dict[str, int]) -> None:
    """Name the entry by its new type, bound its real block, and drop what it no longer calls."""
    before, after = (f"{each.type}* {each.name}" for each in (old, new))
    for each in module.variables:
        module.symbols[each.name] = each._replace(
            initializer=each.initializer.replace(before, after)
        )
    kept = []
    for _, name in module.nodes["!nvvm.annotations"].items:
        values = [value.replace(before, after) for value in module.nodes[name].values]
        if values[0] == after and values[1].startswith(_BOUNDS):  # they are about the asked block
            del module.nodes[name]
        else:
            module.nodes[name] = Node("!", tuple(("", value) for value in values))
            kept.append(("", name))
    for key, number in bounds.items():
        kept.append(("", name := f"!{module.free_node}"))
        module.nodes[name] = Node("!", (("", after), ("", f'!"{key}"'), ("", f"i32 {number}")))
    module.nodes["!nvvm.annotations"] = Node("!", tuple(kept))
    roots = [new.name, *(each.name for each in module.variables)]
    used = cfg.reachable({name: each.symbols for name, each in module.symbols.items()}, roots)
    module.symbols = {name: each for name, each in module.symbols.items() if name in used}


class _Writer:
    def __init__(self, body: Body, layout: Layout, divergence: Divergence) -> None:
        self._body, self._layout, self._divergence = body, layout, divergence
        self._source = divergence.function
        self._fresh = editing.namer(self._source)
        self._variables: list[Instruction] = []
        self._blocks: cloning.Blocks = {_START: []}

    def blocks(self, no_unrolling: str) -> cloning.Blocks:
        layout, start = self._layout, next(iter(self._source.blocks))
        for slot, kind in self._divergence.slots.items():
            self._variables += self._repeated(editing.variable(slot, kind))
        prologue = [at for axis in range(3) for at in self._coordinates(axis)]
        last = tuple(work - 1 for work in layout.work)
        test = self._inside(prologue, [self._coordinate(axis, last[axis]) for axis in range(3)])
        self._blocks[_START] = [*prologue, editing.branch(test, start, _RESTART)]
        pending = [start]
        while pending:
            if (label := pending.pop()) not in self._blocks:
                pending += self._write_block(label)
        self._blocks[_RESTART] = [editing.jump(_END)]
        if layout.joined:
            self._write_restart(no_unrolling)
        self._blocks[_END] = code("ret void")
        self._blocks[_START][:0] = self._variables
        return self._blocks

    def _name(self, name: str, lane: Lane) -> str:
        """What a value or a slot is called in one of the joined threads."""
        if not (axes := self._divergence.axes_of(name)):
            return name
        return derived(name, "lane" + ".".join(str(lane[axis]) for axis in sorted(axes)))

    def _coordinate(self, axis: int, number: int) -> str:
        return self._name(THREAD[axis], (number,) * 3)

    def _coordinates(self, axis: int) -> list[Instruction]:
        layout, real = self._layout, "xyz"[self._layout.order.index(axis)]
        block, thread, corner, offset, first, sign, some = (self._fresh() for _ in range(7))
        step = layout.thread_step(axis) if layout.block[axis] > 1 else 0
        return code(
            f"{block} = call i32 {REGISTER}ctaid.{real}()",
            f"{thread} = call i32 {REGISTER}tid.{real}()",
            f"{corner} = mul nsw i32 {block}, {layout.block[axis] * layout.work[axis]}",
            f"{offset} = mul nsw i32 {thread}, {step}",
            f"{first} = add nsw i32 {corner}, {offset}",
            f"{sign} = icmp sge i32 {first}, 0",
            f"call void @llvm.assume(i1 {sign})",
            f"{some} = icmp sgt i32 {BLOCK[axis]}, 0",
            f"call void @llvm.assume(i1 {some})",
            *(
                f"{self._coordinate(axis, n)} = add nsw i32 {first}, {n * layout.lane_step(axis)}"
                for n in range(layout.work[axis])
            ),
        )

    def _inside(self, block: list[Instruction], coordinates: list[str]) -> str:
        """Add to `block` the test that a thread was asked for, and return its name."""
        tests = []
        for axis, coordinate in enumerate(coordinates):
            if self._layout.block[axis] * self._layout.work[axis] > 1:
                count, test = self._fresh(), self._fresh()
                tests.append(test)
                block += code(
                    f"{count} = mul nsw i32 {GRID[axis]}, {BLOCK[axis]}",
                    f"{test} = icmp slt i32 {coordinate}, {count}",
                )
        return self._combined(block, "and", ["true", *tests])

    def _combined(self, block: list[Instruction], opcode: str, tests: list[str]) -> str:
        result, *others = tests
        for other in others:
            operands, result = (Value("i1", result), Value("i1", other)), self._fresh()
            block.append(Instruction(result, opcode, "i1", operands))
        return result

    def _repeated(self, at: Instruction) -> list[Instruction]:
        return [
            at._replace(
                result=self._name(at.result, lane),
                operands=tuple(
                    Value(t, self._name(name, lane), more) for t, name, more in at.operands
                ),
            )
            for lane in self._layout.lanes(self._divergence.axes_to_repeat(at))
        ]

    def _write_block(self, label: str) -> list[str]:
        """Returns the blocks in which the threads go on joined."""
        *steps, end = self._source.blocks[label]
        block = self._blocks[label] = []
        for at in steps:
            (self._variables if at.opcode == "alloca" else block).extend(self._repeated(at))
        following = editing.targets([end])
        if not (fork := self._divergence.forks.get(label)):
            block.append(end)
            return following
        otherwise = _RESTART if fork.kind == "restart" else self._write_apart(end, fork)
        if fork.kind == "apart":
            block.append(editing.jump(otherwise))
            return [fork.meeting]
        tests = [each.operands[0].name for each in self._repeated(end)]
        second = self._fresh()
        block.append(editing.branch(self._combined(block, "and", tests), following[0], second))
        block = self._blocks[second] = []
        block.append(editing.branch(self._combined(block, "or", tests), otherwise, following[1]))
        return [*following, fork.meeting] if fork.kind == "agree" else following

    def _write_apart(self, branch: Instruction, fork: Fork) -> str:
        """Write a copy of the region for each thread, and return the label of the first."""
        divergence, following = self._divergence, fork.meeting
        region = {label: self._source.blocks[label] for label in fork.region}
        made = {at.result for block in region.values() for at in block}
        used = {name for block in region.values() for at in block for name in at.locals} - made
        # A slot that several threads share would carry one's changes to the next.
        shared = [
            slot
            for slot in divergence.stored_in(fork.region)
            if divergence.axes_of(slot) != divergence.joined
        ]
        for lane in reversed(self._layout.lanes(divergence.joined)):
            start, block = self._fresh(), []
            suffix = start.strip('%"')
            given = {name: self._name(name, lane) for name in used} | {fork.meeting: following}
            for slot in shared:
                value = Value(divergence.slots[slot], self._fresh())
                given[slot] = derived(slot, suffix)
                self._variables.append(editing.variable(given[slot], value.type))
                block.append(editing.load(value.name, value.type, self._name(slot, lane)))
                block.append(editing.store(value, given[slot]))
            sides = (
                following if side == fork.meeting else derived(side, suffix)
                for side in editing.targets([branch])
            )
            block.append(editing.branch(self._name(branch.operands[0].name, lane), *sides))
            self._blocks |= {start: block, **cloning.clone(region, suffix, given)}
            following = start
        return following

    def _write_restart(self, no_unrolling: str) -> None:
        """A loop over the threads, around one copy of the kernel."""
        layout = self._layout
        head, latch, turn, later, more = (self._fresh() for _ in range(5))
        block = [editing.phi(turn, "i32", {_RESTART: "0", latch: later})]
        coordinates = [self._fresh() for _ in range(3)]
        for axis, coordinate in enumerate(coordinates):
            rounds, number, offset = (self._fresh() for _ in range(3))
            first = self._coordinate(axis, 0)
            block += code(
                f"{rounds} = udiv i32 {turn}, {math.prod(layout.work[:axis])}",
                f"{number} = urem i32 {rounds}, {layout.work[axis]}",
                f"{offset} = mul nsw i32 {number}, {layout.lane_step(axis)}",
                f"{coordinate} = add nsw i32 {first}, {offset}",
            )
        given = dict(zip(THREAD, coordinates, strict=True))
        alone = cloning.clone(self._body.function.blocks, "alone", given)
        for each in alone.values():
            if each[-1].opcode == "ret":
                each[-1] = editing.jump(latch)
        block.append(editing.branch(self._inside(block, coordinates), next(iter(alone)), latch))
        opening = self._blocks[_RESTART] = []
        test = self._inside(opening, [self._coordinate(axis, 0) for axis in range(3)])
        opening.append(editing.branch(test, head, _END))
        again = editing.branch(more, head, _END)._replace(metadata=(("!llvm.loop", no_unrolling),))
        count = code(
            f"{later} = add nsw i32 {turn}, 1", f"{more} = icmp slt i32 {later}, {layout.factor}"
        )
        self._blocks |= {head: block, **alone, latch: [*count, again]}
