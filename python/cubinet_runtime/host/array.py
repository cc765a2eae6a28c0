"""The device array: a fixed description of memory, which a launch reads without calling Python."""

from __future__ import annotations

from .. import _native, absent, unwritten
from ..contexts import Context, OnDevice
from . import copies, foreign, protocols, streams
from .dtypes import ElementType
from .layout import Layout, integers
from .memory import Block
from .places import HOST
from .pool import Lease
from .region import Region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any


class DeviceNDArray(Region):
    """An array on a device, with Numba's methods. `to_device` and `device_array` make one.

    Its copies and launches go on its `stream` unless they name another. With stream 0, a copy
    returns when it is done.
    """

    __slots__ = ("__dict__", "__weakref__")

    @classmethod
    def _of(cls, it: Region) -> DeviceNDArray:
        if isinstance(it, cls):
            return it
        return cls(it._layout, it._type, it._device, it._owner, it._stream_object, it._read_only)

    @classmethod
    def _allocate(
        cls, context: Context | None, layout: Layout, type_: ElementType, stream: object
    ) -> DeviceNDArray:
        """`layout` is a new one at address 0, which the array takes for its own.

        On the CPU it starts as zeros, but a checked kernel may not count on that.
        """
        assert not layout.address
        low, high = layout._bounds or layout.bounds()
        if context is None:
            block = Block(None, high - low)
            if _native.checked:
                unwritten.track(block)
            layout.address, layout._bounds = block.address - low, None
            return cls(layout, type_, HOST, block, stream)
        if high == low:
            return cls(layout, type_, context.device, None, stream)
        lease = Lease(context, high - low, stream, streams.handle_of(stream) if stream else 0)
        layout.address, layout._bounds = lease.address - low, None
        return cls(layout, type_, context.device, lease, stream)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return self._layout.strides

    @property
    def dtype(self) -> Any:
        """A NumPy dtype."""
        return self._type.dtype

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def nbytes(self) -> int:
        return self._layout.size * self._layout.itemsize

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    @property
    def stream(self) -> Any:
        return self._stream_object

    @stream.setter
    def stream(self, stream: object) -> None:
        handle = streams.handle_of(stream)
        if isinstance(self._owner, Lease):
            self._owner.move_to(handle)
        self._stream, self._stream_object = handle, stream or 0

    @property
    def alloc_size(self) -> int:
        """The bytes from its lowest address to its highest."""
        low, high = self._layout.bounds()
        return high - low

    @property
    def device_ctypes_pointer(self) -> Any:
        import ctypes

        self._expose()
        unwritten.forget(self._address)
        return ctypes.c_void_p(self._address)

    gpu_data = absent.member("gpu_data", "For the address, use device_ctypes_pointer.value.")
    get_ipc_handle = absent.member("get_ipc_handle", absent.IPC)

    def is_c_contiguous(self) -> bool:
        return self._layout.is_contiguous("C")

    def is_f_contiguous(self) -> bool:
        return self._layout.is_contiguous("F")

    def copy_to_host(self, ary: Any = None, stream: object = 0) -> Any:
        """Copy into `ary`, a NumPy array or any writable buffer, or else into a new NumPy array."""
        handle, fresh = self._handle(stream), ary is None
        if fresh:
            import numpy

            if (order := self._layout.order) and self._type.size:
                ary = numpy.empty(self._layout.shape, self._type.dtype, order)  # type: ignore[call-overload]
            else:
                memory, strides = numpy.empty(self.nbytes, "u1"), self._layout.repacked().strides
                ary = numpy.ndarray(self.shape, self.dtype, memory, 0, strides)
        if copies.whole(self, ary, handle, upload=False, wait=fresh):
            return ary
        target = foreign.existing(ary)
        if target is None:
            raise TypeError(f"cannot copy into {type(ary).__name__}: it is not an array.")
        copies.copy(target, self, handle, wait=fresh, broadcast=False)
        return ary

    def copy_to_device(self, ary: object, stream: object = 0) -> None:
        """Fill this array from a host or device array of the same dtype and shape."""
        handle = self._handle(stream)
        if not copies.whole(self, ary, handle, upload=True):
            copies.copy(self, foreign.converted(ary), handle, broadcast=False)

    def bind(self, stream: object = 0) -> DeviceNDArray:
        """A view with another stream."""
        view = self._view(self._layout)
        view.stream = stream
        return view

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` elements each. The last may be shorter."""
        if self.ndim != 1:
            raise ValueError(f"split() needs one dimension, not shape {self.shape}.")
        if section < 1:
            raise ValueError(f"a section has at least one element, not {section}.")
        starts = range(0, self.size, section)
        return (self.getitem(slice(start, start + section), stream) for start in starts)

    def reshape(self, *shape: Any, order: str = "C") -> DeviceNDArray:
        extents = integers(shape[0] if len(shape) == 1 else shape, "shape")
        return self._view(self._layout.reshaped(extents, order))

    def ravel(self, order: str = "C", stream: object = 0) -> DeviceNDArray:
        return self._view(self._layout.reshaped((self.size,), order), stream=stream)

    def squeeze(self, axis: int | Sequence[int] | None = None, stream: object = 0) -> DeviceNDArray:
        if axis is None:
            return self._view(self._layout.squeezed(), stream=stream)
        axes = {range(self.ndim)[each] for each in integers(axis, "axis")}
        if any(self.shape[each] != 1 for each in axes):
            raise ValueError(f"cannot squeeze axis {axis} out of shape {self.shape}.")
        key = tuple(0 if each in axes else slice(None) for each in range(self.ndim))
        return self._view(self._layout.indexed(key), stream=stream)

    def view(self, dtype: object) -> DeviceNDArray:
        """The same bytes as another dtype. The last axis takes up a difference in size."""
        type_, shape, strides = ElementType(dtype), self.shape, self.strides
        if type_.size != self._type.size:
            row = shape[-1] * self._type.size if shape else 0
            if not shape or not self.is_c_contiguous() or not type_.size or row % type_.size:
                raise ValueError(
                    f"a view as {type_} needs a C-contiguous array whose last axis holds "
                    f"a multiple of {type_.size} bytes."
                )
            shape, strides = (*shape[:-1], row // type_.size), (*strides[:-1], type_.size)
        return self._view(Layout(self._address, shape, strides, type_.size), type_)

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceNDArray:
        """As in Numba, a copy in C order and not a view."""
        view = self._view(self._layout.transposed(axes))
        layout = Layout.packed(view.shape, self._type.size, "C")
        if self._device == HOST:
            result = self._allocate(None, layout, self._type, self.stream)
        else:
            with OnDevice(self._device) as context:
                result = self._allocate(context, layout, self._type, self.stream)
        copies.copy(result, view, self._stream)
        return result

    @property
    def T(self) -> DeviceNDArray:
        return self.transpose()

    def getitem(self, item: object, stream: object = 0) -> Any:
        """A view, or for one element that is not a record, its value."""
        view = self._select(item)
        keys = item if isinstance(item, tuple) else (item,)
        if view.ndim or view._type.is_record or any(key is ... for key in keys):
            return view.bind(stream) if stream else view
        return view.copy_to_host(stream=stream)[()]

    def setitem(self, key: object, value: object, stream: object = 0) -> None:
        """Assign a number or an array, which is broadcast. A host value is converted."""
        view = self._select(key)
        copies.copy(view, foreign.converted(value, view._type), view._handle(stream))

    def __getitem__(self, item: object) -> Any:
        return self.getitem(item)

    def __setitem__(self, key: object, value: object) -> None:
        self.setitem(key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.getitem, range(len(self)))

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy.")
        result = self.copy_to_host()
        return result if dtype is None else result.astype(dtype, copy=False)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return protocols.interface(self)

    def __dlpack_device__(self) -> tuple[int, int]:
        return protocols.dlpack_device(self)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        self._type.dlpack_type()  # raises before anything is copied
        versioned = max_version is not None and max_version[0] >= 1
        own = self.__dlpack_device__()
        if dl_device is not None and tuple(dl_device) != own:
            if tuple(dl_device) != protocols.ON_HOST or copy is False:
                raise BufferError(f"the array is on DLPack device {own}, not {tuple(dl_device)}.")
            array, copy = foreign.converted(self.copy_to_host()), True
        else:
            array = self.transpose(range(self.ndim)) if copy else self
        return protocols.capsule(array, stream, versioned, bool(copy))

    def __cubinet_array__(self) -> dict[str, Any]:
        """For the runtime of another wheel, perhaps of another release: only ever add keys."""
        self._escape()
        return {
            "address": self._address,
            "shape": self.shape,
            "strides": self.strides,
            "dtype": self._type.spec,
            "device": self._device,
            "stream": self._stream,
            "read_only": self._read_only,
        }

    def __copy__(self) -> DeviceNDArray:
        return self._view(self._layout)

    def __reduce__(self) -> str:
        raise TypeError("a device array cannot be pickled or deep-copied: use copy_to_host().")

    def __repr__(self) -> str:
        place = "the CPU" if self._device == HOST else f"device {self._device}"
        return f"<DeviceNDArray of {self._type}, shape {self.shape}, on {place}>"

    def _handle(self, stream: object) -> int:
        return streams.handle_of(stream) or self._stream

    def _view(
        self, layout: Layout, type_: ElementType | None = None, stream: object = 0
    ) -> DeviceNDArray:
        layout_type = layout, type_ or self._type
        view = DeviceNDArray(*layout_type, self._device, self._owner, self.stream, self._read_only)
        if streams.handle_of(stream):
            view.stream = stream
        return view

    def _select(self, key: object) -> DeviceNDArray:
        if not (isinstance(key, str) and self._type.is_record):
            return self._view(self._layout.indexed(key))
        field, offset = self.dtype.fields[key][:2]
        inner = Layout.packed(field.shape, field.base.itemsize, "C")
        shape, strides = self.shape + inner.shape, self.strides + inner.strides
        layout = Layout(self._address + offset, shape, strides, inner.itemsize)
        return self._view(layout, ElementType(field.base))
