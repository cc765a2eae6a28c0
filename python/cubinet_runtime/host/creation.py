"""Make device arrays and pinned arrays."""

from __future__ import annotations

from . import copies, foreign, places, streams
from .array import DeviceNDArray
from .dtypes import ElementType
from .layout import Layout, requested
from .memory import Block
from .region import Region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


def device_array(
    shape: object,
    dtype: object = "float64",
    strides: object = None,
    order: str = "C",
    stream: object = 0,
) -> DeviceNDArray:
    """An array on the current device, whose elements are not set."""
    type_ = ElementType(dtype)
    layout = requested(shape, strides, type_.size, order)
    return DeviceNDArray._allocate(places.current(), layout, type_, stream)


def device_array_like(ary: object, stream: object = 0) -> DeviceNDArray:
    """`device_array` with the shape, dtype and order of axes of `ary`."""
    return DeviceNDArray._allocate(places.current(), *_like(ary), stream)


def to_device(
    obj: object, stream: object = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    """Copy an array to the current device, or into `to`. A device array is not copied."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream=stream)
        return to
    if (found := foreign.on_device(obj)) is not None:
        return DeviceNDArray._of(found)
    source = foreign.converted(obj)
    layout = source._layout
    if layout.is_contiguous("C") or layout.is_contiguous("F"):
        layout = layout.repacked()
    else:  # an axis that is broadcast stays so, and takes no memory
        layout = layout.core().repacked().broadcast_to(layout.shape)
    result = DeviceNDArray._allocate(places.current(), layout, source._type, stream)
    if copy:
        copies.copy(result, source, result._stream)
    return result


def is_cuda_array(obj: object) -> bool:
    return hasattr(obj, "__cubinet_array__") or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: object, sync: bool = True) -> DeviceNDArray:
    """A view of another library's device array, which it keeps alive.

    With `sync`, wait for the array's stream first. On the CPU, a host array serves too.
    """
    found = foreign.existing(obj) if places.uses_cpu() else foreign.on_device(obj, sync)
    if found is None:
        raise TypeError(f"{type(obj).__name__} does not implement the CUDA Array Interface.")
    return _synchronized(found, sync)


def from_cuda_array_interface(
    desc: Mapping[str, Any], owner: object = None, sync: bool = True
) -> DeviceNDArray:
    """`as_cuda_array` for the interface itself. The result keeps `owner` alive."""
    return _synchronized(foreign.from_interface(desc, owner), sync)


def pinned_array(
    shape: object, dtype: object = "float64", strides: object = None, order: str = "C"
) -> Any:
    """A NumPy array in page-locked memory, which a stream copies while the host goes on."""
    type_ = ElementType(dtype)
    return _pinned(requested(shape, strides, type_.size, order), type_)


def pinned_array_like(ary: object) -> Any:
    return _pinned(*_like(ary))


def _pinned(layout: Layout, type_: ElementType) -> Any:
    import numpy

    low, high = layout.bounds()
    block = Block(places.current(), max(high - low, 1), pinned=True)
    return numpy.ndarray(layout.shape, type_.dtype, numpy.asarray(block), -low, layout.strides)


def _like(given: object) -> tuple[Layout, ElementType]:
    model = foreign.converted(given)
    return model._layout.repacked(), model._type


def _synchronized(array: Region, sync: bool) -> DeviceNDArray:
    if sync and array._device != places.HOST and array._stream:
        streams.external_stream(array._stream).synchronize()
    return DeviceNDArray._of(array)
