"""A mapping, seen from the axes of the asked launch."""

import itertools
import math
from dataclasses import dataclass

from ..._model.manifest import Mapping
from .body import Axes

Lane = tuple[int, ...]  # one of a real thread's asked threads: its number along each asked axis


@dataclass(frozen=True)
class Layout:
    """Its tuples are by asked axis, where a `Mapping`'s lists are by real axis."""

    order: tuple[int, ...]  # the asked axes along real x, y and z
    block: tuple[int, ...]
    work: tuple[int, ...] = (1, 1, 1)
    wide: bool = False

    @classmethod
    def of(cls, mapping: Mapping) -> "Layout":
        real = [mapping["axes"].index(axis) for axis in range(3)]
        block, work = (tuple(each[n] for n in real) for each in (mapping["block"], mapping["work"]))
        return cls(tuple(mapping["axes"]), block, work, mapping.get("wide", False))

    @property
    def mapping(self) -> Mapping:
        block, work = ([each[axis] for axis in self.order] for each in (self.block, self.work))
        made: Mapping = {"block": block, "axes": list(self.order), "work": work}
        return {**made, "wide": True} if self.wide else made

    @property
    def joined(self) -> Axes:
        return frozenset(axis for axis in range(3) if self.work[axis] > 1)

    @property
    def factor(self) -> int:
        return math.prod(self.work)

    def lanes(self, axes: Axes) -> list[Lane]:
        """One for each combination along these axes."""
        return list(itertools.product(*(range(self.work[a] if a in axes else 1) for a in range(3))))

    def lane_step(self, axis: int) -> int:
        """How far apart a real thread's asked threads are."""
        return self.block[axis] if self._interleaves(axis) else 1

    def thread_step(self, axis: int) -> int:
        """How far apart the first asked threads of two neighbouring real threads are."""
        return 1 if self._interleaves(axis) else self.work[axis]

    def _interleaves(self, axis: int) -> bool:
        """So each of a warp's accesses covers neighbouring elements, as it does unjoined."""
        return axis == self.order[0] and not self.wide
