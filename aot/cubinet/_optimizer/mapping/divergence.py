"""Which values differ among joined threads, and what happens where they may branch apart.

restart  a test of coordinates, outside loops and before any store. If the threads disagree, as at
         the edge of an array, they start again, one after another.
agree    they stay joined if they all go one way. Otherwise, as for `apart`:
apart    each runs its own copy of the code, up to the block where all paths meet again.
"""

from dataclasses import dataclass
from typing import Literal

from ..._ir import cfg, ssa
from ..._ir.module import Instruction
from . import obstacles
from .body import Axes, Body
from .flattening import THREAD


@dataclass(frozen=True)
class Fork:
    """What to do at a branch whose condition differs among joined threads."""

    kind: Literal["restart", "agree", "apart"]
    meeting: str
    region: list[str]  # the blocks between the branch and `meeting`
    positional: bool


class Divergence:
    def __init__(self, body: Body, joined: Axes) -> None:
        self.joined, self._body = joined, body
        self.function = function = body.function.copy()
        self.slots = ssa.demote(function)  # through which all values pass between its blocks
        self.forks: dict[str, Fork] = {}  # by the block that ends in the branch
        self._graph = cfg.successors(function)
        self._users: dict[str, list[str]] = {}
        self._axes: dict[str, Axes] = {}
        for at in function.instructions:
            for name in at.locals:
                self._users.setdefault(name, []).append(at.result or self._slot_of(at))
        for axis in joined:
            self._spread([THREAD[axis]], frozenset([axis]))
        # Each thread has its own local arrays, and makes its own atomic updates.
        own = (at for at in function.instructions if at.opcode == "alloca" or self._is_atomic(at))
        self._spread([at.result for at in own], joined)
        self._find_forks()

    def axes_of(self, name: str) -> Axes:
        """The joined axes along which a value or a slot may differ."""
        return self._axes.get(name, frozenset())

    def axes_to_repeat(self, at: Instruction) -> Axes:
        """The joined axes along which an instruction must be repeated."""
        if at.result or self._is_atomic(at):
            return self.axes_of(at.result) if at.result else self.joined
        return frozenset().union(*map(self.axes_of, at.locals))

    def stored_in(self, region: list[str]) -> list[str]:
        slots = (self._slot_of(at) for label in region for at in self.function.blocks[label])
        return list(dict.fromkeys(filter(None, slots)))

    def _is_atomic(self, at: Instruction) -> bool:
        return obstacles.is_atomic(at, self._body.helpers)

    def _slot_of(self, at: Instruction) -> str:
        """The slot that it stores to, or ""."""
        stores = at.opcode == "store" and at.operands[1].name in self.slots
        return at.operands[1].name if stores else ""

    def _spread(self, names: list[str], axes: Axes) -> None:
        for name in cfg.reachable(self._users, names) - {""}:
            self._axes[name] = self.axes_of(name) | axes

    def _find_forks(self) -> None:
        blocks, body = self.function.blocks, self._body
        (end,) = (label for label, following in self._graph.items() if not following)
        meetings, live = cfg.post_dominators(self.function, end), self._live_slots()
        written = cfg.reachable(self._graph, (a.block for a in body.accesses if a.kind != "load"))
        costly = {loop.header for loop in body.loops}
        accessing = {access.block for access in body.accesses}
        while new := [
            label
            for label, following in self._graph.items()
            if len(following) == 2 and label not in self.forks
            if self.axes_of(blocks[label][-1].operands[0].name)
        ]:
            for label in new:
                meeting = meetings[label]
                between = cfg.reachable(self._graph | {meeting: []}, self._graph[label]) - {meeting}
                region = [each for each in blocks if each in between]
                positional = body.is_positional(body.function.blocks[label][-1].operands[0])
                if positional and label not in written and not body.is_in_loop(label):
                    self.forks[label] = Fork("restart", meeting, region, positional)
                    continue
                worth_it = between & costly or (positional and between & accessing)
                self.forks[label] = Fork(
                    "agree" if worth_it else "apart", meeting, region, positional
                )
                self._spread([s for s in self.stored_in(region) if s in live[meeting]], self.joined)

    def _live_slots(self) -> dict[str, set[str]]:
        """The slots whose contents matter at the start of each block. A block loads them first."""
        blocks = self.function.blocks
        live = {
            label: {at.operands[0].name for at in block if at.opcode == "load"} & self.slots.keys()
            for label, block in blocks.items()
        }
        stored = {label: set(self.stored_in([label])) for label in blocks}
        changed = True
        while changed:
            changed = False
            for label in reversed(blocks):
                later = set[str]().union(*(live[each] for each in self._graph[label]))
                if new := later - stored[label] - live[label]:
                    live[label] |= new
                    changed = True
        return live
