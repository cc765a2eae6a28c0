"""The launches that one call of a ufunc comes to. Nothing here touches an array."""

from __future__ import annotations

import math

from . import geometry
from .operands import ARRAY, NOTHING, Operand, packed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .base import Function
    from .geometry import Shape
    from .loops import Loop


class Slot(int):
    """As an argument of a step: the value at this index among the call's."""


class Step:
    """One launch, of the signature with the text `kernel`."""

    def __init__(self, kernel: str, blocks: int, arguments: Sequence[object]) -> None:
        self.kernel, self.blocks, self.arguments = kernel, blocks, arguments


class Plan:
    """A call's values are its inputs, its outputs, and then temporary arrays."""

    def __init__(self, function: Function, loop: Loop, given: Sequence[Operand]) -> None:
        """`given` has an operand for each input and output."""
        ufunc = self._ufunc = function._ufunc
        self._function, self._loop, self._inputs = function, loop, ufunc["inputs"]
        self._block = function._block
        shapes = [None if each.kind == NOTHING else each.shape for each in given]
        self._batch, results = geometry.result_shapes(
            function.__name__, function._names, ufunc["cores"], shapes, self._inputs
        )
        self.new: dict[int, tuple[Shape, str]] = {}  # by slot: a shape and dtype to allocate
        self.steps: list[Step] = []
        operands = list(given)
        for at, shape in enumerate(results, self._inputs):
            if given[at].kind == NOTHING:
                self.new[at] = shape, loop.dtypes[at]
                operands[at] = packed(loop.dtypes[at], shape, loop.sizes[at])
        if all(self._batch):
            self._add_steps(operands)

    def _add_steps(self, operands: list[Operand]) -> None:
        slots = [*map(Slot, range(len(operands)))]
        afterwards: list[Step] = []
        for at, own in enumerate(operands.copy()):
            endangered = self._is_endangered(at, operands)
            if own.kind != ARRAY or (self._suits(at, own) and not endangered):
                continue
            slots[at] = Slot(max(len(operands) - 1, *self.new, 0) + 1)
            operands[at] = self._temporary(at, own)
            self.new[slots[at]] = (math.prod(own.shape),), own.dtype
            if at not in self.new:
                self.steps += self._copy(at, (own, operands[at]), (Slot(at), slots[at]))
            if at >= self._inputs or (self._function._writes(self._loop, at) and not endangered):
                afterwards += self._copy(at, (operands[at], own), (slots[at], Slot(at)))
        self.steps += [*self._calls(operands, slots), *afterwards]

    def _is_endangered(self, at: int, operands: list[Operand]) -> bool:
        """Whether a thread could write an element of this input before another has read it."""
        own, rank = operands[at], len(self._batch)
        if at >= self._inputs or not own.overlaps:
            return False
        if self._ufunc["kind"] != "vectorize" or own.overlaps != own.same_start:
            return True
        mine, its = (
            geometry.broadcast_strides(each.shape, each.strides, rank)
            for each in (own, operands[-1])
        )
        return mine != its or self._loop.sizes[at] != self._loop.sizes[-1]

    def _temporary(self, at: int, like: Operand) -> Operand:
        """Contiguous, with its core axes in the order that the function is compiled for."""
        outer = len(like.shape) - len(self._ufunc["cores"][at])
        order = -1 if self._loop.types[at].get("layout") == "F" else 1
        shape = (*like.shape[:outer], *like.shape[outer:][::order])
        made = packed(like.dtype, shape, self._loop.sizes[at])
        made.shape = like.shape
        made.strides = (*made.strides[:outer], *made.strides[outer:][::order])
        return made

    def _suits(self, at: int, own: Operand) -> bool:
        """Whether its core axes have the layout that the function is compiled for."""
        count = len(self._ufunc["cores"][at])
        if not count or self._loop.types[at]["layout"] == "A" or not all(own.shape):
            return True
        axes = zip(own.shape, own.strides, self._temporary(at, own).strides, strict=True)
        return all(extent == 1 or given == wanted for extent, given, wanted in [*axes][-count:])

    def _calls(self, operands: list[Operand], slots: list[Slot]) -> Iterator[Step]:
        loop, strides = self._loop, []
        inner: list[int] = []  # an extent and a stride for each core axis
        for each, core in zip(operands, self._ufunc["cores"], strict=True):
            outer = len(each.shape) - len(core)
            own = each.shape[:outer], each.strides[:outer]
            strides.append(geometry.broadcast_strides(*own, len(self._batch)))
            for axis in range(outer, len(each.shape)):
                inner += each.shape[axis], each.strides[axis]
        axes = geometry.merged(self._batch, strides, -1)
        is_array = [each.kind == ARRAY for each in operands]
        arguments = [slot if array else 0 for slot, array in zip(slots, is_array, strict=True)]
        scalars = [loop.filler(at) if is_array[at] else slots[at] for at in range(self._inputs)]
        dense = tuple(size * array for size, array in zip(loop.sizes, is_array, strict=True))
        count = math.prod(self._batch)
        if "contiguous" in loop.kernels and axes in ([], [(count, dense)]):
            blocks = -(-count // (self._block * loop.lanes))
            yield Step(loop.kernels["contiguous"], blocks, [*arguments, *scalars, count])
            return
        for walk in geometry.walks(axes, len(operands), self._ufunc["rank"]):
            blocks = -(-walk[0] // self._block)
            yield Step(loop.kernels["strided"], blocks, [*arguments, *scalars, (*walk, *inner)])

    def _copy(
        self, at: int, pair: tuple[Operand, Operand], slots: tuple[Slot, Slot]
    ) -> Iterator[Step]:
        """From the first to the second, in the widest units that their addresses allow."""
        unit = min(each.alignment for each in pair)
        shape = (*pair[0].shape, self._loop.sizes[at] // unit)
        axes = geometry.merged(shape, [(*each.strides, unit) for each in pair], 1)
        unused = [None] * (len(self._function._entry["arguments"]) - 3)
        for walk in geometry.walks(axes, 2, self._ufunc["rank"]) if all(shape) else ():
            blocks = -(-walk[0] // self._block)
            yield Step(str(self._ufunc["copy"]), blocks, [*slots, *unused, (*walk, unit)])
