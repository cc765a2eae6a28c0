"""Hand our arrays to other libraries, through the CUDA Array Interface and DLPack."""

from __future__ import annotations

from .. import _native
from ..contexts import OnDevice
from . import streams
from .places import HOST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .array import DeviceNDArray

_CPU, _CUDA = 1, 2
_READ_ONLY, _COPIED = 1, 2
_NO_ORDERING = -1


def interface(array: DeviceNDArray) -> dict[str, object]:
    if array._device == HOST:
        raise AttributeError("an array on the CPU has no __cuda_array_interface__.")
    described = {
        "version": 3,
        "shape": array.shape,
        "strides": None if array.is_c_contiguous() else array.strides,
        "typestr": array._type.typestr,
        "data": (array._address if array.size else 0, array._read_only),
        "stream": array._stream or streams.LEGACY,
    }
    if array._type.is_record:
        described["descr"] = _descr(array)
    return described


def _descr(array: DeviceNDArray) -> object:
    try:
        return array.dtype.descr
    except ValueError:  # fields that overlap, or are out of order
        return [("", array._type.typestr)]


def dlpack_device(array: DeviceNDArray) -> tuple[int, int]:
    return (_CPU, 0) if array._device == HOST else (_CUDA, array._device)


def capsule(
    array: DeviceNDArray,
    stream: int | None,
    max_version: tuple[int, int] | None,
    device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    type_, itemsize = array._type.dlpack_type(), array._type.size
    versioned = max_version is not None and max_version[0] >= 1
    own = dlpack_device(array)
    if device is not None and tuple(device) != own:
        if tuple(device) != (_CPU, 0) or copy is False:
            raise BufferError(f"the array is on DLPack device {own}, not {tuple(device)}.")
        from .importing import converted

        array, copy = converted(array.copy_to_host()), True
    elif copy:
        array = array.transpose(range(array.ndim))
    if any(stride % itemsize for extent, stride in array._layout.axes() if extent > 1):
        raise BufferError(f"DLPack cannot describe strides {array.strides} of {array._type}.")
    if array._read_only and not versioned:
        raise BufferError("only DLPack 1.0 and later can say that an array is read-only.")

    if array._device != HOST and stream != _NO_ORDERING:
        # The standard forbids 0, but some consumers pass it for the default stream.
        with OnDevice(array._device):
            streams.order(array._stream, streams.handle_of(stream))
    return _native.export_tensor(
        array,
        array._address,
        dlpack_device(array),
        type_,
        array.shape,
        tuple(stride // itemsize for stride in array.strides),
        versioned,
        _READ_ONLY * array._read_only | _COPIED * bool(copy),
    )
