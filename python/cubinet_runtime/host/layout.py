"""Where the elements of an array lie, and the views that indexing and reshaping make of them."""

from __future__ import annotations

import math
import operator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

MAX_BYTES = 2**63 - 1


class Layout:
    """The address of the first element, and extents and strides in bytes.

    Only an allocation changes one, to give it its address.
    """

    __slots__ = ("_bounds", "address", "itemsize", "order", "shape", "strides")

    def __init__(
        self,
        address: int,
        shape: Iterable[int],
        strides: Iterable[int],
        itemsize: int,
        order: str = "",
    ) -> None:
        self.address = address
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self.itemsize = itemsize
        self.order = order  # "C" or "F" if it was packed in that order, which spares finding out
        self._bounds: tuple[int, int] | None = None

    @classmethod
    def packed(cls, shape: Sequence[int], itemsize: int, order: Iterable[int] | str) -> Layout:
        """Without gaps. `order` is "C", "F", or the axes from the fastest to the slowest."""
        name = ""
        if isinstance(order, str):
            if order not in ("C", "F"):
                raise ValueError(f"order must be 'C' or 'F', not {order!r}.")
            name, order = (
                order,
                range(len(shape) - 1, -1, -1) if order == "C" else range(len(shape)),
            )
        strides, step = [0] * len(shape), itemsize
        for axis in order:
            strides[axis] = step
            step *= shape[axis] or 1
        layout = cls(0, shape, strides, itemsize, name)
        layout._bounds = 0, 0 if 0 in shape else step
        return layout

    @staticmethod
    def rows(shape: Any, itemsize: int) -> Layout | None:
        """`requested` in C order, at least cost. None unless the extents are plain and positive."""
        strides: tuple[int, ...] = ()
        step: int
        if type(shape) is int:
            shape, strides, step = (shape,), (itemsize,), shape * itemsize
        elif type(shape) is tuple:
            step = itemsize
            for extent in shape[::-1]:
                if type(extent) is not int or extent < 1:
                    return None
                strides = (step,) + strides  # noqa: RUF005 (unpacking takes longer)
                step *= extent
        else:
            return None
        if not 0 < step <= MAX_BYTES:
            return None
        made = object.__new__(Layout)  # __init__ takes longer
        made.address, made.shape, made.strides = 0, shape, strides
        made.itemsize, made.order, made._bounds = itemsize, "C", (0, step)
        return made

    def repacked(self) -> Layout:
        """The same order of axes, without gaps."""
        for order in "CF":
            if self.is_contiguous(order):
                return self.packed(self.shape, self.itemsize, order)
        axes = sorted(range(len(self.shape)), key=lambda axis: abs(self.strides[axis]))
        return self.packed(self.shape, self.itemsize, axes)

    def at(self, address: int) -> Layout:
        return Layout(address, self.shape, self.strides, self.itemsize, self.order)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def bounds(self) -> tuple[int, int]:
        """Its lowest address, and one past its highest."""
        if self._bounds is None:
            self._bounds = self._find_bounds()
        return self._bounds

    def _find_bounds(self) -> tuple[int, int]:
        if self.order or 0 in self.shape:
            return self.address, self.address + math.prod(self.shape) * self.itemsize
        reaches = [(extent - 1) * stride for extent, stride in self.axes()]
        return (
            self.address + sum(reach for reach in reaches if reach < 0),
            self.address + sum(reach for reach in reaches if reach > 0) + self.itemsize,
        )

    def axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    def is_contiguous(self, order: str) -> bool:
        if order == self.order:
            return True
        step = self.itemsize
        for extent, stride in self.axes()[:: -1 if order == "C" else 1]:
            if extent != 1 and stride != step:
                return 0 in self.shape
            step *= extent
        return True

    def with_axes(self, axes: Sequence[tuple[int, int]], offset: int = 0) -> Layout:
        shape, strides = [axis[0] for axis in axes], [axis[1] for axis in axes]
        return Layout(self.address + offset, shape, strides, self.itemsize)

    def squeezed(self) -> Layout:
        return self.with_axes([axis for axis in self.axes() if axis[0] != 1])

    def core(self) -> Layout:
        """One element along each axis that is broadcast."""
        return self.with_axes([(n if stride else min(n, 1), stride) for n, stride in self.axes()])

    def broadcast_to(self, shape: tuple[int, ...]) -> Layout:
        axes = [(1, 0)] * (len(shape) - len(self.shape)) + self.axes()
        if len(axes) > len(shape) or any(
            extent not in (1, wanted) for (extent, _), wanted in zip(axes, shape, strict=True)
        ):
            raise ValueError(f"cannot broadcast shape {self.shape} to {shape}.")
        strides = [0 if extent == 1 else stride for extent, stride in axes]
        return Layout(self.address, shape, strides, self.itemsize)

    def indexed(self, key: object) -> Layout:
        """NumPy's basic indexing: integers, slices, None and an ellipsis."""
        parts = list(key) if isinstance(key, tuple) else [key]
        ellipses = [at for at, part in enumerate(parts) if part is ...]
        used = sum(part is not None for part in parts) - len(ellipses)
        if len(ellipses) > 1:
            raise IndexError("an index can have only one ellipsis.")
        if used > len(self.shape):
            raise IndexError(f"{used} indices are too many for {len(self.shape)} dimensions.")
        at = ellipses[0] if ellipses else len(parts)
        parts[at : at + 1] = [slice(None)] * (len(self.shape) - used)

        axes, offset, remaining = [], 0, enumerate(self.axes())
        for part in parts:
            if part is None:
                axes.append((1, 0))
                continue
            axis, (extent, stride) = next(remaining)
            if isinstance(part, slice):
                taken = range(extent)[part]
                axes.append((len(taken), stride * taken.step if len(taken) > 1 else stride))
                offset += taken.start * stride if taken else 0
            else:
                offset += _position(part, axis, extent) * stride
        return self.with_axes(axes, offset)

    def transposed(self, order: Sequence[int] | None) -> Layout:
        axes = self.axes()
        if order is None:
            return self.with_axes(axes[::-1])
        positions = [axis + len(axes) if axis < 0 else axis for axis in order]
        if sorted(positions) != list(range(len(axes))):
            raise ValueError(f"{tuple(order)} is not an order of {len(axes)} axes.")
        return self.with_axes([axes[axis] for axis in positions])

    def reshaped(self, shape: Sequence[int], order: str) -> Layout:
        known = math.prod(extent for extent in shape if extent != -1)
        extents = tuple(
            self.size // known if extent == -1 and known else extent for extent in shape
        )
        if math.prod(extents) != self.size or min(extents, default=0) < 0 or shape.count(-1) > 1:
            raise ValueError(f"cannot reshape an array of shape {self.shape} to {tuple(shape)}.")
        if order == "A":
            order = "F" if self.is_contiguous("F") and not self.is_contiguous("C") else "C"
        result = self.packed(extents, self.itemsize, order).at(self.address)
        if extents == self.shape:
            return self
        if not self.is_contiguous(order):
            raise NotImplementedError(
                f"reshaping an array that is not contiguous in {order} order needs a copy."
            )
        return result


def integers(value: Any, name: str) -> tuple[int, ...]:
    """A shape or strides, from one integer or several."""
    try:
        return tuple(map(operator.index, value if hasattr(value, "__len__") else [value]))
    except TypeError:
        raise TypeError(f"{name} must be an integer or a tuple of them, not {value!r}.") from None


def requested(shape: object, strides: object, itemsize: int, order: str) -> Layout:
    """The layout that the arguments of `device_array` ask for, at address 0."""
    extents = integers(shape, "shape")
    if min(extents, default=0) < 0:
        raise ValueError(f"shape {extents} has a negative extent.")
    layout = Layout.packed(extents, itemsize, order)
    if strides is not None:
        layout = Layout(0, extents, integers(strides, "strides"), itemsize)
    if len(layout.strides) != len(extents):
        raise ValueError(f"shape {extents} needs {len(extents)} strides, not {layout.strides}.")
    low, high = layout.bounds()
    if max(high - low, layout.size, *extents, *map(abs, layout.strides)) > MAX_BYTES:
        raise ValueError(f"an array of shape {extents} is too large: the limit is 2**63 bytes.")
    return layout


def _position(index: Any, axis: int, extent: int) -> int:
    if isinstance(index, bool) or getattr(index, "shape", None) or not hasattr(index, "__index__"):
        raise IndexError(
            f"a device array takes integers, slices, None and ... as indices, "
            f"not {type(index).__name__}."
        )
    position = operator.index(index)
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for axis {axis} of size {extent}.")
    return position % extent
