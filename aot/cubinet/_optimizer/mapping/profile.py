"""What a typical thread does: which blocks it runs and how often, and how its addresses move.

Extents are not known at build time, so these are estimates. Nothing but speed depends on them.
"""

import math

from ..._ir import cfg, folding, polynomials
from ..._ir.module import Instruction, Value
from ..._ir.polynomials import Polynomial
from .body import Access, Body
from .flattening import THREAD

# How far a value moves for one step of each coordinate, and for one round of each loop, by header.
Slopes = dict[str, float]

_LONG = 100_000  # stands for an extent, or any other number that is not known
_KEEPS_SLOPE = ("urem", "srem", "and", "sext", "zext", "trunc")
_CLAMPS = ("@llvm.smax.", "@llvm.smin.", "@llvm.umax.", "@llvm.umin.", "@__nv_min", "@__nv_max")


class Profile:
    """`rounds` stands for each loop's count that is not known, and for the rows that they walk.

    `scatter` is the slope of an index that comes from memory.
    """

    def __init__(self, body: Body, rounds: int, scatter: float) -> None:
        self.body, self._scatter = body, scatter
        self.rounds = {loop.header: self._rounds_of(loop) or rounds for loop in body.loops}
        self.blocks = self._usual_blocks()
        self._homes = {at.result: label for label, b in body.function.blocks.items() for at in b}
        self._slopes: dict[str, Slopes] = {name: {name: 1} for name in (*THREAD, *self.rounds)}
        self._sizes: dict[str, int] = {}  # of the atoms that are not `_LONG`
        self.accesses = [each for each in body.accesses if each.block in self.blocks]
        short = self._row_lengths(rounds)
        self._sizes, self._slopes = short, {name: {name: 1} for name in (*THREAD, *self.rounds)}

    def loops_around(self, label: str) -> list[cfg.Loop]:
        """The innermost is first."""
        return [loop for loop in self.body.loops if label in loop.blocks]

    def frequency(self, label: str) -> float:
        return math.prod(self.rounds[loop.header] for loop in self.loops_around(label))

    def repeating(self, access: Access) -> list[cfg.Loop]:
        """The loops around an access, but for those that NVVM lifts it out of."""
        loops, body = self.loops_around(access.block), self.body
        while loops and access.kind == "load":
            inside = loops[0].blocks
            writes = (a for a in body.accesses if a.block in inside and a.kind != "load")
            moves = self._homes.get(access.pointer.name) in inside
            if moves or any(body.may_alias(access, each) for each in writes):
                break
            loops = loops[1:]
        return loops

    def slopes(self, form: Polynomial) -> Slopes:
        found: Slopes = {}
        for term, coefficient in form.items():
            for position, name in enumerate(term):
                others = term[:position] + term[position + 1 :]
                scale = coefficient * math.prod(self._sizes.get(each, _LONG) for each in others)
                for key, slope in self._slopes_of(name).items():
                    found[key] = found.get(key, 0) + scale * slope
        return found

    def _slopes_of(self, name: str) -> Slopes:
        if name not in self._slopes:
            self._slopes[name] = {}  # for a value that is computed from itself
            if at := self.body.definitions.get(name):
                self._slopes[name] = self._estimate(at)
        return self._slopes[name]

    def _estimate(self, at: Instruction) -> Slopes:
        """An index that is wrapped or clamped mostly moves as it did before."""

        def of(value: Value) -> Slopes:
            return self.slopes(self.body.forms[value])

        if at.opcode in _KEEPS_SLOPE:
            return of(at.operands[0]) or of(at.operands[-1])
        if at.opcode in ("udiv", "sdiv", "lshr", "ashr"):
            divisor = folding.constant(at.operands[1])
            divisor = 2 ** min(abs(divisor), 64) if divisor and "sh" in at.opcode else divisor
            return {key: n / divisor for key, n in of(at.operands[0]).items()} if divisor else {}
        if at.opcode in ("select", "phi") or at.callee.startswith(_CLAMPS):
            choices = [of(each) for each in at.operands if each.type == at.type]
            keys = dict.fromkeys(key for each in choices for key in each)
            found = {key: max((each.get(key, 0) for each in choices), key=abs) for key in keys}
            home = self._homes[at.result]
            return found | (
                {home: self._scatter} if at.opcode == "phi" and home in self.rounds else {}
            )
        moving = [THREAD[axis] for axis in sorted(self.body.axes_of([at.result]))]
        moving += (loop.header for loop in self.loops_around(self._homes[at.result]))
        return dict.fromkeys(moving, self._scatter)

    def _row_lengths(self, unknown: int) -> dict[str, int]:
        """The innermost extents of those arrays in whose rows no thread has a neighbour.

        Such a row is taken to be as long as the loop that walks along it.
        """
        found = {}
        for array in self.body.arguments:
            if not array.is_array or array.type["ndim"] < 2:
                continue
            own = [self.slopes(a.address) for a in self.accesses if array.data in a.roots]
            near = {key for slopes in own for key, step in slopes.items() if 0 < abs(step) < _LONG}
            if near.isdisjoint(THREAD):
                extent = array.parts("extent")[0 if array.type["layout"] == "F" else -1]
                found[extent.name] = max(map(self.rounds.__getitem__, near), default=unknown)
        return found

    def _rounds_of(self, loop: cfg.Loop) -> int | None:
        end = self.body.function.blocks[loop.header][-1]
        test = self.body.definitions.get(end.operands[0].name)
        if test is None or test.opcode != "icmp":
            return None
        left, right = (self.body.forms[each] for each in test.operands)
        distance = polynomials.added(left, right, -1)
        if self.body.strides_by_grid(loop):
            return 1  # a grid-stride loop, whose rounds are like further threads
        if distance.keys() != {(), (loop.header,)}:
            return None
        return max(1, math.ceil(abs(distance[()] / distance[loop.header,])))

    def _usual_blocks(self) -> list[str]:
        """A test of coordinates or arguments goes the way with more work. Any other goes both."""
        blocks, graph = self.body.function.blocks, cfg.successors(self.body.function)
        rank = {label: number for number, label in enumerate(blocks)}
        onward = {label: [n for n in graph[label] if rank[n] > rank[label]] for label in graph}
        work = {label: len(block) for label, block in blocks.items()}
        for access in self.body.accesses:
            work[access.block] += 10
        for label, sides in graph.items():
            stays = all(loop.blocks.issuperset(sides) for loop in self.loops_around(label))
            if len(sides) == 2 and stays and self.body.is_positional(blocks[label][-1].operands[0]):
                weights = [sum(work[n] for n in cfg.reachable(onward, [side])) for side in sides]
                graph[label] = [sides[weights.index(max(weights))]]
        usual = cfg.reachable(graph, list(blocks)[:1])
        return [label for label in blocks if label in usual]
