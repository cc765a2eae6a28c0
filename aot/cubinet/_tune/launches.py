"""A launch that is about to start, as native/binding/watching.c describes it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple


class Untimed(Exception):
    """Why a launch cannot be timed. It completes "... because"."""


class Unchecked(Untimed):
    """Its results do not repeat, so no timing of it can be trusted."""


class Array(NamedTuple):
    address: int  # of its first element
    below: int  # it spans the bytes from `address - below` up to `address + above`
    above: int
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Launch(NamedTuple):
    signature: int  # these two are positions in the manifest of the kernel that was called
    variant: int
    grid: tuple[int, int, int]  # as the kernel's source sees them
    block: tuple[int, int, int]
    shared: int
    stream: int  # 0 is the legacy stream
    context: Any  # a `Context` of that kernel's run time, which is current; None on the CPU
    arguments: tuple[Any, ...]  # an array is a list of the fields of `Array`; the rest is as given

    @property
    def device(self) -> int | None:
        return int(self.context.device) if self.context else None

    @property
    def threads(self) -> int:
        return math.prod(self.grid + self.block)

    @property
    def arrays(self) -> list[Array]:
        return list(_arrays(self.arguments))

    @property
    def kind(self) -> tuple[object, ...]:
        """The same for launches that are so alike that one timing serves them all."""
        sizes = [*self.grid, self.shared, *(size for each in self.arrays for size in each.shape)]
        return self.variant, self.block, *map(int.bit_length, sizes)

    @property
    def text(self) -> str:
        rank = max(
            (axis + 1 for axis in range(3) if self.grid[axis] * self.block[axis] > 1), default=1
        )
        grid, block = (_product(each[:rank]) for each in (self.grid, self.block))
        arrays = ", ".join(dict.fromkeys(_product(each.shape) for each in self.arrays))
        return f"grid {grid}, block {block}, arrays {arrays}"


def _arrays(value: Any) -> Iterator[Array]:
    if type(value) is list:
        yield Array(*value)
    elif type(value) is tuple:
        for member in value:
            yield from _arrays(member)


def _product(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes)) or "1"
