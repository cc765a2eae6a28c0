"""See other libraries' arrays, on a device or on the host, as regions. None of them is copied."""

from __future__ import annotations

import struct
import sys

from .. import _native, driver
from ..contexts import Context, OnDevice
from . import places, streams
from .dtypes import ElementType
from .layout import Layout, requested
from .region import Region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_POINTER_MEMORY_TYPE, _POINTER_DEVICE = 2, 9
_PAGEABLE_ACCESS = 88


def on_device(given: Any, wait: bool = True, sync: bool = False) -> Region | None:
    """`given`, if it is an array of this wheel or another, or has the CUDA Array Interface.

    With `sync`, the host waits for the stream that it names.
    """
    if isinstance(given, Region):
        return _synchronized(given, sync)
    if hasattr(given, "__cubinet_array__"):
        return _synchronized(_from_other_wheel(given), sync)
    interface = getattr(given, "__cuda_array_interface__", None)
    if interface is None:
        return None
    if wait and hasattr(given, "block_until_ready"):  # JAX names no stream, and computes ahead
        given.block_until_ready()
    return from_interface(interface, given, sync)


def existing(given: Any) -> Region | None:
    """`given`, if it is an array anywhere."""
    found = on_device(given)
    return in_host_memory(given) if found is None else found


def in_host_memory(given: Any) -> Region | None:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(given, numpy.ndarray | numpy.generic):
        return from_numpy(numpy.asarray(given))
    if _is_tensor(given) and given.is_cpu:
        return _from_cpu_tensor(given)
    try:
        buffer = memoryview(given)
    except TypeError:
        return None
    if type_ := ElementType.of_buffer(buffer):
        return _on_host(buffer, type_, buffer.readonly)
    import numpy as needed

    return from_numpy(needed.asarray(buffer))


def converted(given: Any, type_: ElementType | None = None) -> Region:
    """`given`, or what NumPy makes of it. Host memory is converted to `type_`."""
    if (found := on_device(given)) is not None:
        return found
    found = None if type_ and isinstance(given, bytes) else in_host_memory(given)
    if found is not None and (type_ is None or found._type.number == type_.number):
        return found
    import numpy

    return from_numpy(numpy.asarray(given, type_ and type_.dtype))


def _from_other_wheel(given: Any) -> Region:
    facts = given.__cubinet_array__()
    type_ = ElementType(facts["dtype"])
    layout = Layout(facts["address"], facts["shape"], facts["strides"], type_.size)
    return Region(layout, type_, facts["device"], given, facts["stream"], facts["read_only"])


def _is_tensor(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ()))


def _refuse_lazy_bits(owner: Any) -> None:
    """PyTorch exports the raw memory of such a tensor."""
    for flag, remedy in (("is_neg", "resolve_neg"), ("is_conj", "resolve_conj")):
        if hasattr(owner, remedy) and getattr(owner, flag)():
            raise ValueError(f"the tensor's memory does not hold its values: call {remedy}().")


def _from_cpu_tensor(tensor: Any) -> Region:
    _refuse_lazy_bits(tensor)
    if tensor.requires_grad:  # as PyTorch refuses one on a GPU
        raise RuntimeError("the tensor requires a gradient, which an array loses: call detach().")
    type_ = ElementType(str(tensor.dtype).removeprefix("torch."))
    strides = tuple(step * type_.size for step in tensor.stride())
    layout = Layout(tensor.data_ptr(), tuple(tensor.shape), strides, type_.size)
    if layout.size and not tensor.untyped_storage().data_ptr():
        raise ValueError("the tensor has elements but no memory.")
    return Region(layout, type_, places.HOST, tensor, 0, False)


def from_interface(interface: Mapping[str, Any], owner: Any, sync: bool) -> Region:
    if missing := {"shape", "typestr", "data"} - interface.keys():
        raise TypeError(f"the CUDA Array Interface lacks {', '.join(map(repr, sorted(missing)))}.")
    if interface.get("mask") is not None:
        raise NotImplementedError("masked arrays are not supported.")
    _refuse_lazy_bits(owner)
    type_ = _interface_type(interface, owner)
    address, read_only = interface["data"]
    # Numba's interface calls a broadcast array contiguous.
    strides = owner.strides if hasattr(owner, "__cuda_ndarray__") else None
    if strides is None or owner.shape != tuple(interface["shape"]):
        strides = interface.get("strides")
    layout = requested(interface["shape"], strides, type_.size, "C").at(address)
    if interface.get("cubinet_on_host"):
        return Region(layout, type_, places.HOST, owner, 0, read_only)
    context = places.current()
    if context is None:
        raise ValueError("the array is on a GPU, but this module runs on the CPU.")
    device = _device_of(address, context) if layout.size else context.device
    handle = interface.get("stream")
    stream = 0 if handle in (None, 0, streams.LEGACY) else streams.external_stream(handle)
    region = Region(layout, type_, device, owner, stream, read_only)
    return _synchronized(region, sync and handle is not None)


def likeness(given: object) -> tuple[Layout, ElementType]:
    """The shape, order of axes and type of a new array like `given`."""
    model = converted(given)
    return model._layout.repacked(), model._type


def _synchronized(array: Region, sync: bool) -> Region:
    if sync and array._device != places.HOST:
        with OnDevice(array._device):
            if not driver.is_capturing(array._stream):  # its work runs later, with the graph
                driver.call("cuStreamSynchronize", array._stream)
    return array


def _interface_type(interface: Mapping[str, Any], owner: Any) -> ElementType:
    plain = ElementType(interface["typestr"])
    if plain.typestr[1] != "V":
        return plain
    if plain.size == 2 and str(getattr(owner, "dtype", "")) == "torch.bfloat16":
        return ElementType("bfloat16")
    # Numba gives no `descr` for its records, and bfloat16 has no typestr of its own.
    import numpy

    if (
        isinstance(getattr(owner, "dtype", None), numpy.dtype)
        and owner.dtype.itemsize == plain.size
    ):
        return ElementType(owner.dtype)
    if "descr" in interface:
        return ElementType(numpy.lib.format.descr_to_dtype(interface["descr"]))
    return plain


def _device_of(address: int, current: Context) -> int:
    # The call that asks for several attributes is the one that does not fail on unknown memory.
    answers = bytearray(8)
    first = _native.address_of(answers)
    asked = struct.pack("2I", _POINTER_MEMORY_TYPE, _POINTER_DEVICE)
    slots = struct.pack("2P", first, first + 4)
    driver.call("cuPointerGetAttributes", 2, bytearray(asked), bytearray(slots), address)
    known, device = struct.unpack("Ii", answers)
    if known:
        return int(device)
    if address and current.attribute(_PAGEABLE_ACCESS):  # under HMM or ATS
        return current.device
    raise ValueError(f"the array's address, {address:#x}, is not memory that CUDA knows.")


def from_numpy(given: Any) -> Region:
    return _on_host(given, ElementType(given.dtype), not given.flags.writeable)


def _on_host(given: Any, type_: ElementType, read_only: bool) -> Region:
    layout = Layout(_native.address_of(given), given.shape, given.strides, type_.size)
    return Region(layout, type_, places.HOST, given, 0, read_only)
