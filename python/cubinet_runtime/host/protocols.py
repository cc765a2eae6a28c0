"""Hand our arrays to other libraries, through the CUDA Array Interface and DLPack."""

from .. import _native, unwritten
from ..contexts import OnDevice
from . import streams
from .places import HOST
from .region import Region

ON_HOST, _CUDA = (1, 0), 2  # as DLPack names devices
_READ_ONLY, _COPIED = 1, 2
_NO_ORDERING = -1


def interface(array: Region) -> dict[str, object]:
    if array._device == HOST:
        raise AttributeError("an array on the CPU has no __cuda_array_interface__.")
    array._expose()
    return _interface(array)


def interface_on_host(array: Region) -> dict[str, object]:
    """For `cubinet run` with no GPU. The launcher and the host API know the added key."""
    return _interface(array) | {"cubinet_on_host": True, "stream": array._stream or None}


def _interface(array: Region) -> dict[str, object]:
    layout = array._layout
    described = {
        "version": 3,
        "shape": layout.shape,
        "strides": None if layout.is_contiguous("C") else layout.strides,
        "typestr": array._type.typestr,
        "data": (array._address if layout.size else 0, array._read_only),
        "stream": array._stream or streams.LEGACY,
    }
    if array._type.is_record:
        described["descr"] = _descr(array)
    return described


def _descr(array: Region) -> object:
    try:
        return array._type.dtype.descr
    except ValueError:  # fields that overlap, or are out of order
        return [("", array._type.typestr)]


def dlpack_device(array: Region) -> tuple[int, int]:
    return ON_HOST if array._device == HOST else (_CUDA, array._device)


def capsule(array: Region, stream: int | None, versioned: bool, copied: bool) -> object:
    layout, itemsize = array._layout, array._type.size
    if any(stride % itemsize for extent, stride in layout.axes() if extent > 1):
        raise BufferError(f"DLPack cannot describe strides {layout.strides} of {array._type}.")
    if array._read_only and not versioned:
        raise BufferError("only DLPack 1.0 and later can say that an array is read-only.")

    array._escape()
    unwritten.forget(array._address)
    if stream == _NO_ORDERING:
        array._expose()
    elif array._device != HOST:
        # The standard forbids 0, but some consumers pass it for the default stream.
        with OnDevice(array._device):
            streams.order(array._stream, streams.handle_of(stream))
    return _native.export_tensor(
        array,
        array._address,
        dlpack_device(array),
        array._type.dlpack_type(),
        layout.shape,
        tuple(stride // itemsize for stride in layout.strides),
        versioned,
        _READ_ONLY * array._read_only | _COPIED * copied,
    )
