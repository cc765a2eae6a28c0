"""An order in which to write an array so that no item of an overlapping input is lost first.

NumPy copies such an input, for which a kernel has no memory. But each item of the output reads at
most one other, which must be written after it. Mostly that holds from first to last, or from last
to first. Otherwise the items form trees that hang on cycles: the leaves are written first, and on
a cycle one result is held back until the others are done. Items are numbered in C order.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils

I64 = ir.IntType(64)
_ZERO, _ONE = I64(0), I64(1)


@dataclass(frozen=True)
class Writer:
    """Emits the loops. `compute` and `store` take an item's indices."""

    builder: Any
    shape: Sequence[Any]
    strides: Sequence[Any]
    itemsize: Any
    inputs: Sequence[Sequence[Any]]  # of each, its distance from the output, and then its strides
    compute: Callable[[list[Any]], Any]
    store: Callable[[list[Any], Any], None]

    def write(self, fail_if: Callable[[Any], None]) -> None:
        """`fail_if` gets the condition that no order exists, which takes two inputs."""
        b = self.builder
        ahead, behind, several = (cgutils.alloca_once_value(b, cgutils.false_bit) for _ in range(3))
        with self._items() as item:
            others = self._overwriters(item)
            chosen = self._choice(item, others)
            for other in others:
                third = b.and_(b.icmp_signed("!=", other, item), b.icmp_signed("!=", other, chosen))
                b.store(b.or_(b.load(several), third), several)
                for flag, relation in ((ahead, ">"), (behind, "<")):
                    b.store(b.or_(b.load(flag), b.icmp_signed(relation, other, item)), flag)
        with b.if_else(b.and_(b.load(ahead), b.load(behind))) as (tangled, straight):
            with straight, self._items() as item:
                mirrored = b.sub(b.sub(self._size(), _ONE), item)
                self._write(b.select(b.load(behind), mirrored, item))
            with tangled:
                if len(self.inputs) > 1:
                    fail_if(b.load(several))
                self._trees_and_cycles()

    def _trees_and_cycles(self) -> None:
        b = self.builder
        # The first round, at depth -1, writes nothing and finds the greatest depth.
        level = cgutils.alloca_once_value(b, I64(-1))
        with _while(b, lambda: b.icmp_signed(">=", b.load(level), I64(-1))):
            wanted, following = b.load(level), cgutils.alloca_once_value(b, I64(-2))
            with self._items() as item:
                depth = self._depth(item)
                less = b.or_(b.icmp_signed("<", depth, wanted), b.icmp_signed("<", wanted, _ZERO))
                better = b.and_(less, b.icmp_signed(">", depth, b.load(following)))
                b.store(b.select(better, depth, b.load(following)), following)
                with b.if_then(b.icmp_signed("==", depth, wanted)):
                    self._from(item, on_cycle=b.icmp_signed("==", depth, _ZERO))
            b.store(b.load(following), level)

    def _from(self, item: Any, on_cycle: Any) -> None:
        """Write an item of a tree, or a whole cycle if this is its first item."""
        b = self.builder

        def walk(relation: str, visit: Callable[[Any], None]) -> Any:
            other = cgutils.alloca_once_value(b, b.select(on_cycle, self._following(item), item))
            with _while(b, lambda: b.icmp_signed(relation, b.load(other), item)):
                visit(b.load(other))
                b.store(self._following(b.load(other)), other)
            return b.load(other)

        with b.if_then(b.icmp_signed("==", walk(">", lambda _: None), item)):
            indices = _indices(b, item, self.shape)
            held = self.compute(indices)
            walk("!=", self._write)
            self.store(indices, held)

    def _depth(self, item: Any) -> Any:
        """The steps from an item to its cycle, by Floyd's method."""
        b = self.builder
        first = self._following(item)
        starts = item, first, self._following(first), _ZERO
        start, slow, fast, steps = (cgutils.alloca_once_value(b, each) for each in starts)

        def advance(*walkers: Any) -> None:
            for each in walkers:
                b.store(self._following(b.load(each)), each)

        with _while(b, lambda: b.icmp_signed("!=", b.load(slow), b.load(fast))):
            advance(slow, fast, fast)
        with _while(b, lambda: b.icmp_signed("!=", b.load(slow), b.load(start))):
            advance(slow, start)
            b.store(b.add(b.load(steps), _ONE), steps)
        return b.load(steps)

    def _write(self, item: Any) -> None:
        indices = _indices(self.builder, item, self.shape)
        self.store(indices, self.compute(indices))

    def _following(self, item: Any) -> Any:
        return self._choice(item, self._overwriters(item))

    def _choice(self, item: Any, others: list[Any]) -> Any:
        b = self.builder
        return functools.reduce(lambda x, y: b.select(b.icmp_signed("!=", x, item), x, y), others)

    def _overwriters(self, item: Any) -> list[Any]:
        function = _overwriter(self.builder.module, len(self.shape))
        own = item, self.itemsize, *self.shape, *self.strides
        return [self.builder.call(function, [*own, *each]) for each in self.inputs]

    def _size(self) -> Any:
        return functools.reduce(self.builder.mul, self.shape)

    @contextmanager
    def _items(self) -> Iterator[Any]:
        with cgutils.for_range(self.builder, self._size()) as loop:
            yield loop.index


def _overwriter(module: Any, axes: int) -> Any:
    """The function for the item that is stored where one reads an input, or else that one."""
    name = f"overwriter.{axes}"
    if name in module.globals:
        return module.globals[name]
    function = ir.Function(module, ir.FunctionType(I64, [I64] * (3 + 3 * axes)), name)
    function.linkage = "internal"
    function.attributes.add("noinline")
    b = ir.IRBuilder(function.append_basic_block())
    item, itemsize, *rest = function.args
    shape, strides, (offset, *steps) = rest[:axes], rest[axes : 2 * axes], rest[2 * axes :]

    # With each axis turned to run upwards: its stride, its extent, and its step in items.
    rows, weight, found = [], _ONE, _ZERO
    for index, extent, stride, step in reversed(
        list(zip(_indices(b, item, shape), shape, strides, steps, strict=True))
    ):
        last, down = b.sub(extent, _ONE), b.icmp_signed("<", stride, _ZERO)
        offset = b.add(offset, b.mul(index, step))
        offset = b.sub(offset, b.select(down, b.mul(last, stride), _ZERO))
        found = b.add(found, b.select(down, b.mul(last, weight), _ZERO))
        stride, turned = (b.select(down, b.neg(each), each) for each in (stride, weight))
        rows.append([b.select(b.icmp_signed(">", last, _ZERO), stride, _ZERO), extent, turned])
        weight = b.mul(weight, extent)
    for first in range(axes):  # sort them, the widest stride first
        for second in range(first + 1, axes):
            swap = b.icmp_signed("<", rows[first][0], rows[second][0])
            pairs = list(zip(rows[first], rows[second], strict=True))
            rows[first] = [b.select(swap, y, x) for x, y in pairs]
            rows[second] = [b.select(swap, x, y) for x, y in pairs]
    inside = b.icmp_signed(">=", offset, _ZERO)
    for stride, extent, weight in rows:
        index = b.udiv(offset, b.select(b.icmp_signed("==", stride, _ZERO), I64(-1), stride))
        inside = b.and_(inside, b.icmp_unsigned("<", index, extent))
        offset, found = b.sub(offset, b.mul(index, stride)), b.add(found, b.mul(index, weight))
    b.ret(b.select(b.and_(inside, b.icmp_signed("<", offset, itemsize)), found, item))
    return function


def _indices(builder: Any, item: Any, shape: Sequence[Any]) -> list[Any]:
    indices = []
    for extent in shape[:0:-1]:
        indices.append(builder.urem(item, extent))
        item = builder.udiv(item, extent)
    return [item, *reversed(indices)]


@contextmanager
def _while(builder: Any, condition: Callable[[], Any]) -> Iterator[None]:
    head, body, end = (builder.append_basic_block(f"while.{n}") for n in ("head", "body", "end"))
    builder.branch(head)
    builder.position_at_end(head)
    builder.cbranch(condition(), body, end)
    builder.position_at_end(body)
    yield
    builder.branch(head)
    builder.position_at_end(end)
