"""Memory that both the host and a GPU use: pinned, mapped and managed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from .. import _native, driver
from ..driver import Context
from . import foreign, memory, places, protocols, streams
from .array import DeviceNDArray
from .dtypes import ElementType
from .layout import Layout, requested
from .memory import Block

_PORTABLE, _MAPPED, _WRITE_COMBINED = 1, 2, 4  # portable is for every context
_ATTACH_GLOBAL, _ATTACH_HOST = 1, 2


class _SharedArray(np.ndarray[Any, Any]):
    """A NumPy array that kernels use in place. So are its views, but not its copies."""

    _block: Block | None = None
    _device = places.HOST
    stream: Any = 0

    def __array_finalize__(self: Any, source: object) -> None:
        block = getattr(source, "_block", None)
        if block and 0 <= _native.address_of(self) - block.address <= block.size:
            vars(self).update(vars(source))

    def _on_device(self) -> DeviceNDArray:
        host = foreign.from_numpy(self.view(np.ndarray))
        layout, type_ = host._layout, host._type
        return DeviceNDArray(layout, type_, self._device, self, self.stream, host._read_only)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return protocols.interface(self._on_device())

    def copy_to_host(self, ary: Any = None, stream: object = 0) -> Any:
        return self._on_device().copy_to_host(ary, stream)

    def copy_to_device(self, ary: object, stream: object = 0) -> None:
        self._on_device().copy_to_device(ary, stream)

    def bind(self, stream: object = 0) -> _SharedArray:
        streams.handle_of(stream)
        view = self.view()
        view.stream = stream
        return view


class MappedNDArray(_SharedArray):
    """In the host's memory, which a GPU reaches over the bus."""


class ManagedNDArray(_SharedArray):
    """In memory that the driver moves to whichever processor uses it."""


def pinned_array(
    shape: object, dtype: object = "float64", strides: object = None, order: str = "C"
) -> Any:
    """A NumPy array in page-locked memory, which a stream copies while the host goes on."""
    return _new(np.ndarray, _asked(shape, dtype, strides, order), _PORTABLE)


def pinned_array_like(ary: object) -> Any:
    return _new(np.ndarray, foreign.likeness(ary), _PORTABLE)


def mapped_array(
    shape: object,
    dtype: object = "float64",
    strides: object = None,
    order: str = "C",
    stream: object = 0,
    portable: bool = False,
    wc: bool = False,
) -> Any:
    """A pinned array that kernels use in place. It is always portable; `wc` combines writes."""
    flags = _PORTABLE | _MAPPED | _WRITE_COMBINED * bool(wc)
    return _new(MappedNDArray, _asked(shape, dtype, strides, order), flags, stream)


def mapped_array_like(
    ary: object, stream: object = 0, portable: bool = False, wc: bool = False
) -> Any:
    layout, type_ = foreign.likeness(ary)
    return mapped_array(layout.shape, type_.spec, layout.strides, "C", stream, portable, wc)


def managed_array(
    shape: object,
    dtype: object = "float64",
    strides: object = None,
    order: str = "C",
    stream: object = 0,
    attach_global: bool = True,
) -> Any:
    """A NumPy array in managed memory, which kernels use in place."""
    flags = _ATTACH_GLOBAL if attach_global else _ATTACH_HOST
    return _new(ManagedNDArray, _asked(shape, dtype, strides, order), flags, stream)


@contextmanager
def pinned(*arylist: object) -> Iterator[None]:
    """Page-lock existing host arrays for a `with` block, whose end waits for the device."""
    with mapped(*arylist):
        yield


@contextmanager
def mapped(*arylist: object, stream: object = 0) -> Iterator[Any]:
    """`pinned`, and gives a device array over each. Several come as a list."""
    context = places.current()
    with ExitStack() as stack:
        views = [_mapped_view(each, context, stream, stack) for each in arylist]
        yield views[0] if len(views) == 1 else views


def _mapped_view(
    given: object, context: Context | None, stream: object, stack: ExitStack
) -> DeviceNDArray:
    host = foreign.in_host_memory(given)
    if host is None:
        raise TypeError(f"only a host array can be pinned, not {type(given).__name__}.")
    layout, (low, high) = host._layout, host._layout.bounds()
    if context and high > low:
        stack.callback(id, host)  # the memory outlives its registration
        with driver.CaptureRelaxed():
            driver.call("cuMemHostRegister_v2", low, high - low, _PORTABLE | _MAPPED)
        stack.callback(_unregister, context, low)
        start = driver.get("cuMemHostGetDevicePointer_v2", ..., low, 0)
        layout = layout.at(layout.address + start - low)
    device = context.device if context else places.HOST
    return DeviceNDArray(layout, host._type, device, host, stream, host._read_only)


def _unregister(context: Context, address: int) -> None:
    try:
        if memory.is_alive(context):
            with driver.Pushed(context.handle):
                driver.call("cuCtxSynchronize")
    finally:
        memory.destroy(context, "cuMemHostUnregister", address)


def _asked(shape: object, dtype: object, strides: object, order: str) -> tuple[Layout, ElementType]:
    type_ = ElementType(dtype)
    return requested(shape, strides, type_.size, order), type_


def _new(cls: Any, form: tuple[Layout, ElementType], flags: int, stream: object = 0) -> Any:
    (layout, type_), context = form, places.current()
    streams.handle_of(stream)
    low, high = layout.bounds()
    block = Block(context, max(high - low, 1), flags, managed=cls is ManagedNDArray)
    array = cls(layout.shape, type_.dtype, np.asarray(block), -low, layout.strides)
    if cls is not np.ndarray:
        array._block, array.stream = block, stream
        array._device = context.device if context else places.HOST
    return array
