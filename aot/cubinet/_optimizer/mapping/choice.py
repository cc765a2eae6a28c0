"""List a kernel's candidate layouts, and choose those that the model finds clearly better."""

import functools
import itertools
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._ir import types
from ..._model.manifest import Condition
from . import accumulators, joining
from .body import Body
from .costs import SCENARIOS, WARP, Model, resident_warps
from .layout import Layout
from .rounding import Rounding

# Gains, as the old time over the new.
_CLEARLY, _MUCH = 1.12, 1.5  # in the mean of the scenarios
_SURELY, _HARMLESSLY = 1.05, 0.99  # in each one: if the warps are turned, and if they are not
_MOST_CANDIDATES = 8
_FEWEST_WARPS = 16  # resident in a multiprocessor
_LONGEST = 12_000  # instructions of joined code
_LARGEST_LOCALS = 64  # bytes of local arrays, of which each joined thread needs its own
_FACTORS: dict[int, list[tuple[int, ...]]] = {  # by the number of axes, in their real order
    1: [(2,), (4,), (8,), (16,)],
    2: [(1, 2), (1, 4), (1, 8), (2, 2), (4, 1), (4, 2), (4, 4), (4, 8), (8, 1), (16, 1)],
    3: [
        (1, 2, 1), (1, 4, 1), (1, 1, 4), (1, 2, 2), (2, 2, 2),
        (4, 1, 1), (4, 4, 1), (4, 1, 4), (1, 4, 4),
    ],
}  # fmt: skip
# The blocks that people usually ask for, by the number of axes.
_USUAL: dict[int, list[tuple[int, ...]]] = {
    1: [(256,)],
    2: [(16, 16), (32, 8)],
    3: [(8, 8, 4), (32, 4, 2)],
}
# Blocks of one warp, which start too slowly to keep a GPU busy with a short kernel.
_SMALL: dict[int, list[tuple[int, ...]]] = {1: [(32,)], 2: [(8, 4)], 3: [(4, 4, 2)]}
_BUSY, _FULL = 384, 2048  # real threads for each multiprocessor
_SIZE_BITS = 31  # in `warp_shape`, a block of 2**c threads has this bit plus c


@dataclass(frozen=True)
class Choice:
    layout: Layout
    conditions: tuple[Condition, ...] = ()  # on the launch
    # It still gains with this share of the warps that the unmapped code keeps resident.
    least_occupancy: float | None = None


class Chooser:
    def __init__(self, body: Body) -> None:
        self.body, self.model, self._rounding = body, Model(body), Rounding(body)
        self.hindrance = _hindrance(body, self._rounding)  # why threads are not to be joined, or ""

    @functools.cached_property
    def candidates(self) -> list[Layout]:
        """The best first, with one block for each way to join. One of them joins nothing."""
        best: dict[object, tuple[float, Layout]] = {}
        for layout in self._layouts():
            score, key = self._score(layout), (layout.order[0], layout.work, layout.wide)
            if key not in best or score < 0.99 * best[key][0]:
                best[key] = score, layout
        ranked = [layout for _, layout in sorted(best.values(), key=lambda each: each[0])]
        plain = next(each for each in ranked if not each.joined)
        narrow = next(each for each in ranked if not each.wide)
        kept = {*ranked[: _MOST_CANDIDATES - 2], plain, narrow}
        return [each for each in ranked if each in kept]

    def choices(self) -> list[Choice]:
        """The best layout, and after it those for the launches that fail its conditions."""
        count = len(self.body.axes)
        judged = (self._judged(each, _USUAL[count], _CLEARLY) for each in self.candidates)
        if not (found := [choice for choice in judged if choice]):
            plain = next(each for each in self.candidates if not each.joined)
            return list(filter(None, [self._judged(plain, _SMALL[count], _MUCH)]))
        chosen = found[:1]
        # In one dimension, an array that is not aligned is too rare to deserve a variant.
        if chosen[0].layout.wide and count > 1:
            chosen += [each for each in found if not each.layout.wide][:1]
        if chosen[-1].layout.joined:
            chosen += [each for each in found if not each.layout.joined][:1]
        return chosen

    def forced(self) -> list[Choice]:
        """Layouts with all that can be done: other axes, threads joined along each, width."""
        axes, chosen = self.body.axes, []
        order = (*axes[::-1], *(axis for axis in range(3) if axis not in axes))
        plain = _layout(order, (8, 2, 2)[: len(axes)])
        if _local_bytes(self.body) <= 16 * _LARGEST_LOCALS:
            wide = _layout(order, (8, 2, 2)[: len(axes)], (4, 2, 1)[: len(axes)], wide=True)
            narrow = _layout(order, (8, 2, 2)[: len(axes)], (2,) * len(axes))
            chosen = [each for each in (wide, narrow) if self._fits(each)]
        return [Choice(each) for each in chosen + [plain] * all(each.wide for each in chosen)]

    def allows(self, layout: Layout) -> bool:
        """Whether results keep their bits, and the code is of a bearable length."""
        divergence = self.model.divergence(layout)
        short = not layout.joined or joining.length(layout, divergence) < _LONGEST
        return short and self._rounding.is_kept(layout, divergence)

    def _score(self, layout: Layout) -> float:
        """Its time, with handicaps: of two that are about as fast, the simpler is the safer."""
        score = _mean(self.model.times(layout)) * (1 + 0.02 * math.log2(max(4, layout.factor)))
        if not layout.joined:
            score /= 1.02
        if layout.factor > 4 and not layout.wide:  # registers may run out
            score *= 1.1
        if layout.factor > 16:  # few warps fit, and only very large launches can use it
            score *= 1.2
        if layout.wide and len(self.body.axes) > 1:  # only some lengths of row can use it
            score *= 1.1
        return score

    def _fits(self, layout: Layout) -> bool:
        """Whether it is allowed, and as wide as it says."""
        return self.allows(layout) and self.model.is_wider(layout) == layout.wide

    def _layouts(self) -> Iterator[Layout]:
        axes = self.body.axes
        for first in axes:
            others = sorted((axis for axis in axes if axis != first), key=self.model.spread)
            order = (first, *others, *(axis for axis in range(3) if axis not in axes))
            factors = [] if self.hindrance else _FACTORS[len(axes)]
            for work, wide in itertools.product([(1,), *factors], (False, True)):
                threads = 256 if math.prod(work) < 16 else 128
                blocks: list[tuple[int, ...]] = [(threads,)]
                if len(axes) > 1:
                    depth = (2,) * (len(axes) - 2)
                    blocks = [(x, threads // x // math.prod(depth), *depth) for x in (32, 16, 8)]
                layouts = [_layout(order, block, work, wide=wide) for block in blocks]
                if (work[0] > 1 or not wide) and self._fits(layouts[0]):
                    registers = self.model.demand(layouts[0], SCENARIOS[0]).registers
                    if registers <= joining.MOST_REGISTERS or work == (1,):
                        yield from layouts

    def _judged(self, layout: Layout, usual: list[tuple[int, ...]], gain: float) -> Choice | None:
        """With the conditions under which it gains that much, if it does for a usual block."""
        axes, own = self.body.axes, self.model.times(layout)
        order = (*axes, *(axis for axis in range(3) if axis not in axes))
        least_gain = _SURELY if layout.order[0] != axes[0] else _HARMLESSLY

        def gains(before: list[float], after: list[float]) -> bool:
            sure = all(old >= least_gain * new for old, new in zip(before, after, strict=True))
            return sure and _mean(before) >= gain * _mean(after)

        asked = [self.model.times(_layout(order, block)) for block in usual]
        if not (beaten := [times for times in asked if gains(times, own)]):
            return None
        every = {bit: self.model.times(each) for bit, each in _asked_blocks(axes, layout)}
        if not (shapes := {bit: times for bit, times in every.items() if gains(times, own)}):
            return None
        closest = min(shapes.values(), key=_mean)

        def still_gains(warps: int) -> bool:
            times = self.model.times(layout, warps)
            return gains(min(beaten, key=_mean), times) and _mean(times) <= _mean(closest)

        alone = replace(layout, work=(1, 1, 1), wide=False)
        warps, unmapped = (
            resident_warps(self.model.demand(each, SCENARIOS[0]).registers)
            for each in (layout, alone)
        )
        while warps > _FEWEST_WARPS and still_gains(warps - 4):
            warps -= 4
        much = _mean(closest if layout.joined else max(beaten, key=_mean)) >= _MUCH * _mean(own)
        conditions: tuple[Condition, ...] = (
            {"kind": "fills", "value": self._least_fill(layout, warps, much) * layout.factor},
            {"kind": "warp_shape", "value": sum(1 << bit for bit in shapes)},
        )
        return Choice(layout, conditions, round(warps / unmapped, 3))

    def _least_fill(self, layout: Layout, warps: int, gains_much: bool) -> int:
        """Real threads for each multiprocessor. It still gains with `warps` resident."""
        # Those that part in a loop, as at the rim of a picture, finish long after the others.
        forks = self.model.divergence(layout).forks.items()
        if any(fork.kind == "agree" and self.body.is_in_loop(label) for label, fork in forks):
            return _FULL if gains_much else 3 * _FULL
        if not gains_much:
            return _FULL
        return max(_BUSY, warps * WARP * 3 // 4) if layout.joined else _BUSY


def _asked_blocks(axes: list[int], layout: Layout) -> Iterator[tuple[int, Layout]]:
    """One for each bit of `warp_shape`. Small ones are taken to be shaped as well as `layout`."""
    for x, y in itertools.product(range(6), repeat=2):
        block = [2**x, 2**y, WARP >> (x + y)]
        if x + y <= 5 and all(block[axis] == 1 for axis in range(3) if axis not in axes):
            block[axes[-1]] *= 8
            yield 6 * x + y, Layout((0, 1, 2), tuple(block))
    for threads in WARP, 2 * WARP, 4 * WARP:
        width = min(threads, layout.block[layout.order[0]])
        yield _SIZE_BITS + int(math.log2(threads)), _layout(layout.order, (width, threads // width))


def _layout(
    order: tuple[int, ...], block: tuple[int, ...], work: tuple[int, ...] = (), wide: bool = False
) -> Layout:
    """From sizes by real axis, of which the last ones may be left out."""
    sizes = [[*each, 1, 1, 1][:3] for each in (block, work)]
    return Layout.of({"axes": list(order), "block": sizes[0], "work": sizes[1], "wide": wide})


def _mean(times: list[float]) -> float:
    return statistics.geometric_mean(times)


def _local_bytes(body: Body) -> int:
    variables = (at for at in body.function.instructions if at.opcode == "alloca")
    sizes = (
        types.layout(at.element, body.module.types)[0]
        * math.prod(n.integer or 1 for n in at.operands)
        for at in variables
    )
    return sum(size for size in sizes if size > 4)  # the others are operands of 16-bit arithmetic


def _hindrance(body: Body, rounding: Rounding) -> str:
    if _local_bytes(body) > _LARGEST_LOCALS:
        return "each would need its own local arrays"
    if any(map(body.strides_by_grid, body.loops)):
        return "a loop that strides by the grid already gives each thread many elements"
    if any(accumulators.fixed_stores(body, loop) for loop in body.loops):
        return "a loop keeps storing to one element. Sum in a variable, and store it after the loop"
    if any(access.kind == "atomic" for access in body.accesses):
        return "its atomics set its pace"
    if rounding.is_fragile:
        return (
            "a product might then be rounded otherwise. Multiply in the statement that adds, or "
            "use cuda.fma"
        )
    return ""
