"""Copy elements between any two layouts, on the host or on devices.

The driver copies runs of bytes and evenly spaced rows of them. What is neither is rearranged on
the host, in a staging buffer.
"""

import itertools
import math
import struct
import sys

from .. import _native, driver, unwritten
from ..contexts import OnDevice
from . import streams
from .layout import Layout
from .memory import Block
from .places import HOST
from .region import Region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_PITCH = 2**31 - 1
_BYTES_PER_CALL = 1 << 16  # a round trip of these over the bus takes as long as a driver call
_HOST_MEMORY, _DEVICE_MEMORY = 1, 4  # the second is "unified", which covers mapped and managed too
_INVALID_VALUE = 1
# CUDA_MEMCPY2D: x, y, kind, host, device, array, pitch of source and target; width; height.
_ROWS = struct.Struct("@" + "NNiPQPN" * 2 + "NN")


class _Plan:
    """Two layouts of one shape as runs of bytes, along axes of (extent, to stride, from stride)."""

    def __init__(self, target: Layout, source: Layout) -> None:
        target, source = _sorted_like(target, source)
        self.to, self.from_ = target.address, source.address
        axes = [(target.itemsize, 1, 1)]
        for extent, to, from_ in zip(target.shape, target.strides, source.strides, strict=True):
            inner, inner_to, inner_from = axes[-1]
            if (to, from_) == (inner * inner_to, inner * inner_from):
                axes[-1] = (inner * extent, inner_to, inner_from)
            else:
                axes.append((extent, to, from_))
        self.run, self.axes = axes[0][0], axes[1:]

    def rows(self) -> tuple[tuple[int, int, int], list[tuple[int, int, int]]]:
        """The longest axis that one driver call can cover, and the others."""
        fit = [a for a in self.axes if all(self.run <= pitch <= _MAX_PITCH for pitch in a[1:])]
        rows = max(fit, default=(1, 0, 0))
        others = list(self.axes)
        if fit:
            others.remove(rows)
        return rows, others

    def run_on_host(self) -> None:
        extents, to, from_ = (tuple(axis[i] for axis in self.axes) for i in range(3))
        _native.copy_strided(self.to, self.from_, self.run, extents, to, from_)

    def enqueue(self, stream: int, to_kind: int, from_kind: int) -> None:
        (height, to_pitch, from_pitch), others = self.rows()
        for index in itertools.product(*(range(axis[0]) for axis in others)):
            to = self.to + sum(i * axis[1] for i, axis in zip(index, others, strict=True))
            from_ = self.from_ + sum(i * axis[2] for i, axis in zip(index, others, strict=True))
            if height > 1:
                source = 0, 0, from_kind, from_, from_, 0, from_pitch
                target = 0, 0, to_kind, to, to, 0, to_pitch
                rows = _ROWS.pack(*source, *target, self.run, height)
                (status,) = _native.call("cuMemcpy2DAsync_v2", rows, stream)
                if status != _INVALID_VALUE:  # the driver may decline a pitch not its own
                    driver.check("cuMemcpy2DAsync_v2", status)
                    continue
            for row in range(height):
                pair = to + row * to_pitch, from_ + row * from_pitch
                driver.call("cuMemcpyAsync", pair[0], pair[1], self.run, stream)


def whole(array: Region, host: "Any", stream: int, upload: bool, wait: bool = False) -> bool:
    """`copy` for the usual case, at least cost: a packed array and a NumPy array just like it.

    Returns False, having done nothing, in any other case.
    """
    layout, numpy = array._layout, sys.modules.get("numpy")
    if not (
        layout.order
        and array._device != HOST
        and stream == array._stream
        and numpy
        and type(host) is numpy.ndarray
        and host.shape == layout.shape
        and host.strides == layout.strides
        and host.dtype == array._type.dtype
        and (not array._read_only if upload else host.flags.writeable)
        and (size := host.nbytes)
    ):
        return False
    address = _native.address_of(host)
    to, from_ = (layout.address, address) if upload else (address, layout.address)
    with OnDevice(array._device):
        driver.call("cuMemcpyAsync", to, from_, size, stream)
        if wait or not stream:
            driver.call("cuStreamSynchronize", stream)
    return True


def copy(
    target: Region, source: Region, stream: int, wait: bool = False, broadcast: bool = True
) -> None:
    """Copy `source` into `target`. With `wait` or stream 0, finish before returning."""
    if source._type.number != target._type.number:
        raise TypeError(f"incompatible dtype: cannot copy {source._type} into {target._type}.")
    to, from_ = target._layout, source._layout
    if not broadcast and to.shape != from_.shape:  # Numba overlooks axes of size 1
        if to.squeezed().shape != from_.squeezed().shape:
            raise ValueError(f"incompatible shape: cannot copy {from_.shape} into {to.shape}.")
        to, from_ = to.squeezed(), from_.squeezed()
    if target._read_only:
        raise ValueError("the array to copy into is read-only.")
    alike = to.shape == from_.shape and to.strides == from_.strides and to.is_contiguous("C")
    if not alike:
        to, from_ = _distinct(to, from_.broadcast_to(to.shape))
    if not to.size:
        return
    devices = {array._device for array in (target, source)} - {HOST}
    if not devices:
        _on_host(to, from_)
        if _native.checked:
            _carry_unwritten(to, from_)
    elif len(devices) == 2:
        _between_devices(target, to, source, from_, stream)
    else:
        others = {array._stream for array in (target, source) if array._device != HOST} - {stream}
        with OnDevice(*devices):
            captured_on = stream if others and streams.is_captured(stream) else 0
            for array in target, source:
                if captured_on or (stream and array._stream <= streams.LEGACY):
                    array._escape(captured_on)
            for other in others:
                streams.order(other, stream)
            if alike and HOST in (target._device, source._device):
                size = to.size * to.itemsize
                driver.call("cuMemcpyAsync", to.address, from_.address, size, stream)
            elif source._device == HOST:
                _upload(to, from_, stream)
            elif target._device == HOST:
                _download(to, from_, stream)
            else:
                _on_device(to, from_, stream)
            for other in others:
                streams.order(stream, other)
            if wait or not stream:
                driver.call("cuStreamSynchronize", stream)


def _distinct(to: Layout, from_: Layout) -> tuple[Layout, Layout]:
    """Leave out the axes along which both repeat one element."""
    core = to.core()
    if core.shape == to.shape:
        return to, from_
    axes = list(zip(core.shape, to.shape, from_.strides, strict=True))
    if to.size and any(kept != extent and stride for kept, extent, stride in axes):
        raise ValueError("the array to copy into is broadcast, so it cannot hold distinct values.")
    return core, from_.with_axes([(kept, stride) for kept, _, stride in axes])


def _sorted_like(leader: Layout, follower: Layout) -> tuple[Layout, Layout]:
    """The same pairs of elements, with the leader's strides positive and rising."""
    axes = [axis for axis, extent in enumerate(leader.shape) if extent > 1]
    axes.sort(key=lambda axis: abs(leader.strides[axis]))

    def arrange(layout: Layout) -> Layout:
        arranged, offset = [], 0
        for axis in axes:
            extent, stride = layout.shape[axis], layout.strides[axis]
            if leader.strides[axis] < 0:
                offset, stride = offset + (extent - 1) * stride, -stride
            arranged.append((extent, stride))
        return layout.with_axes(arranged, offset)

    return arrange(leader), arrange(follower)


def _staging(like: Layout) -> tuple[Layout, Block]:
    """Host memory for the distinct elements of a layout. The block must outlive its use."""
    packed = like.core().repacked()
    block = Block(None, packed.bounds()[1])
    return packed.at(block.address), block


def _overlap(first: Layout, second: Layout) -> bool:
    lows, highs = zip(first.bounds(), second.bounds(), strict=True)
    return bool(max(lows) < min(highs))


def _on_host(to: Layout, from_: Layout) -> None:
    if _overlap(to, from_):
        stage, _block = _staging(from_)
        _Plan(stage, from_.core()).run_on_host()
        from_ = stage.broadcast_to(to.shape)
    _Plan(to, from_).run_on_host()


def _carry_unwritten(to: Layout, from_: Layout) -> None:
    """Copy the maps of unwritten.py as the elements were copied."""

    def map_of(layout: Layout) -> Layout | None:
        low, high = layout.bounds()
        start = unwritten.map_at(low, high - low)
        return layout.at(start + layout.address - low) if start else None

    if (target := map_of(to)) is None:
        return
    if source := map_of(from_):
        _on_host(target, source)
    elif to.is_contiguous("C") or to.is_contiguous("F"):
        unwritten.fill(to.address, to.size * to.itemsize)
    else:
        ones = bytearray(b"\1" * to.itemsize)
        one = Layout(_native.address_of(ones), (), (), to.itemsize)
        _on_host(target, one.broadcast_to(to.shape))


def _upload(to: Layout, from_: Layout, stream: int) -> None:
    to, from_ = _sorted_like(to, from_)
    if from_.is_contiguous("F"):
        _Plan(to, from_).enqueue(stream, _DEVICE_MEMORY, _HOST_MEMORY)
    elif not any(from_.strides) and to.is_contiguous("F"):
        _fill(to, from_.address, stream)
    else:
        stage, _block = _staging(to)
        _Plan(stage, from_).run_on_host()
        _Plan(to, stage).enqueue(stream, _DEVICE_MEMORY, _HOST_MEMORY)
        driver.call("cuStreamSynchronize", stream)


def _fill(to: Layout, value: int, stream: int) -> None:
    """Send one element, and double it on the device."""
    done, size = to.itemsize, to.itemsize * to.size
    driver.call("cuMemcpyAsync", to.address, value, done, stream)
    while done < size:
        driver.call("cuMemcpyAsync", to.address + done, to.address, min(done, size - done), stream)
        done *= 2


def _download(to: Layout, from_: Layout, stream: int) -> None:
    from_, to = _sorted_like(from_, to)
    if to.is_contiguous("F") and all(from_.strides):
        _Plan(to, from_).enqueue(stream, _HOST_MEMORY, _DEVICE_MEMORY)
    else:
        stage, _block = _staging(from_)
        _Plan(stage, from_.core()).enqueue(stream, _HOST_MEMORY, _DEVICE_MEMORY)
        driver.call("cuStreamSynchronize", stream)
        _Plan(to, stage.broadcast_to(to.shape)).run_on_host()


def _fetch(from_: Layout, stream: int) -> tuple[Layout, Block]:
    stage, block = _staging(from_)
    _download(stage, from_.core(), stream)
    driver.call("cuStreamSynchronize", stream)
    return stage.broadcast_to(from_.shape), block


def _on_device(to: Layout, from_: Layout, stream: int) -> None:
    plan = _Plan(to, from_)
    calls = math.prod(axis[0] for axis in plan.rows()[1])
    if calls <= 1 + to.size * to.itemsize // _BYTES_PER_CALL and not _overlap(to, from_):
        plan.enqueue(stream, _DEVICE_MEMORY, _DEVICE_MEMORY)
    else:
        stage, _block = _fetch(from_, stream)
        _upload(to, stage, stream)
        driver.call("cuStreamSynchronize", stream)


def _between_devices(
    target: Region, to: Layout, source: Region, from_: Layout, stream: int
) -> None:
    """The host waits on both sides, since a stream belongs to one device."""
    plan = _Plan(to, from_)
    with OnDevice(source._device):
        driver.call("cuStreamSynchronize", source._stream)
        if plan.axes:
            from_, _block = _fetch(from_, source._stream)
    with OnDevice(target._device):
        streams.order(target._stream, stream)
        if plan.axes:
            _upload(to, from_, stream)
        else:
            plan.enqueue(stream, _DEVICE_MEMORY, _DEVICE_MEMORY)
        driver.call("cuStreamSynchronize", stream)
