"""Make device arrays."""

from __future__ import annotations

import sys

from . import copies, foreign, places
from .array import DeviceNDArray
from .dtypes import ElementType
from .layout import Layout, requested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# What dtypes came to. Working that out takes longer than allocating does.
_types: dict[object, ElementType] = {}
_MAX_TYPES = 1024


def device_array(
    shape: object,
    dtype: object = "float64",
    strides: object = None,
    order: str = "C",
    stream: object = 0,
) -> DeviceNDArray:
    """An array on the current device, whose elements are not set."""
    layout, type_ = _form(shape, dtype, strides, order)
    return DeviceNDArray._allocate(places.current(), layout, type_, stream)


def device_array_like(ary: object, stream: object = 0) -> DeviceNDArray:
    """`device_array` with the shape, dtype and order of axes of `ary`."""
    form = _form_of_packed(ary) or foreign.likeness(ary)
    return DeviceNDArray._allocate(places.current(), *form, stream)


def to_device(
    obj: object, stream: object = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    """Copy an array to the current device, or into `to`. A device array is not copied."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream=stream)
        return to
    if not isinstance(obj, DeviceNDArray) and (form := _form_of_packed(obj)):
        result = DeviceNDArray._allocate(places.current(), *form, stream)
        if copy:
            result.copy_to_device(obj)
        return result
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
    found = foreign.existing(obj) if places.uses_cpu() else foreign.on_device(obj, sync, sync)
    if found is None:
        raise TypeError(f"{type(obj).__name__} does not implement the CUDA Array Interface.")
    return DeviceNDArray._of(found)


def from_cuda_array_interface(
    desc: Mapping[str, Any], owner: object = None, sync: bool = True
) -> DeviceNDArray:
    """`as_cuda_array` for the interface itself. The result keeps `owner` alive."""
    return DeviceNDArray._of(foreign.from_interface(desc, owner, sync))


def _form(shape: Any, dtype: object, strides: object, order: str) -> tuple[Layout, ElementType]:
    try:
        type_ = _types[dtype]
    except KeyError:
        type_ = ElementType(dtype)
        # Equal records may still differ in their alignment.
        if not type_.is_record and len(_types) < _MAX_TYPES:
            _types[dtype] = type_
    except TypeError:  # a dtype that has no hash
        type_ = ElementType(dtype)
    if strides is None and order == "C" and (layout := Layout.rows(shape, type_.size)):
        return layout, type_
    return requested(shape, strides, type_.size, order), type_


def _form_of_packed(given: Any) -> tuple[Layout, ElementType] | None:
    """`foreign.likeness` at least cost, for NumPy's arrays and ours in C order."""
    numpy = sys.modules.get("numpy")
    if numpy and type(given) is numpy.ndarray and given.flags.c_contiguous:
        return _form(given.shape, given.dtype, None, "C")
    if type(given) is DeviceNDArray and given._layout.order == "C":
        layout = Layout.rows(given._layout.shape, given._type.size)
        return (layout, given._type) if layout else None
    return None
