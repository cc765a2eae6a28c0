"""Make an array with the library of another one, on its device and its stream.

A library that we cannot ask for a writable array, such as JAX, gets one of ours. native/readers/
torch.c has a short cut for plain tensors.
"""

import sys

from . import elements, routing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .interfaces import Kernel
    from .manifest import Type

    Maker = Callable[[Any, tuple[int, ...], Any, str], Any]

_makers: "dict[type, Maker | None]" = {}  # by the class of the model; None for ours
_MAX_CLASSES = 256
_CPU_DEVICES = (1, 3)  # DLPack's numbers for plain and pinned host memory


def allocate(like: "Any", shape: tuple[int, ...], dtype: "Any", order: str = "C") -> "Any":
    """A contiguous array of the same library as `like`, or one of ours if `like` is None.

    `dtype` is a name, such as "float32" or "bfloat16", or NumPy's dtype of a record.
    """
    if make := _maker(like):
        return make(like, shape, dtype, order)
    return _ours(like, shape, dtype, order)


def for_launch(
    kernel: "Kernel",
    signature: int,
    position: int,
    like: "Any",
    shape: tuple[int, ...],
    device: int,
    stream: object,
) -> "Any":
    """An output that a call left out. The launch has read `device`, or -1, and `stream`."""
    entry = kernel._entry
    type_, name = (
        entry["signatures"][signature]["types"][position],
        entry["arguments"][position]["name"],
    )
    form = shape, _dtype(type_["item"]), "CF"[type_["layout"] == "F"]
    try:
        if make := _maker(like):
            return make(like, *form)
        routing.served = kernel._module  # the caller may never have named its `cuda`
        return _ours(like, *form, device, stream)
    except Exception as error:
        error.add_note(f"while allocating argument '{name}' of {kernel.__name__}()")
        raise


def torch_makers(element: int) -> tuple[object, ...] | None:
    """For the short cut: what allocates on the CPU and the GPU, the current device, the dtype."""
    torch = sys.modules["torch"]
    try:
        guards = torch._C._dynamo.guards
        makers = guards._empty_strided_cpu, guards._empty_strided_cuda
        current = getattr(torch._C, "_cuda_getDevice", lambda: None)
        return *makers, current, getattr(torch, elements.name_of(element))
    except AttributeError:
        return None


def _dtype(item: "Type") -> "Any":
    kind = item["kind"]
    if kind == "record":
        import numpy

        fields = item["fields"]
        return numpy.dtype(
            {
                "names": [field["name"] for field in fields],
                "formats": [
                    (elements.for_numpy(_dtype(f["type"])), tuple(f["shape"])) for f in fields
                ],
                "offsets": [field["offset"] for field in fields],
                "itemsize": item["size"],
            }
        )
    if kind in ("bytes", "text"):
        return f"S{item['size']}" if kind == "bytes" else f"U{item['size'] // 4}"
    if kind in ("datetime", "timedelta"):
        return elements.name_of(elements.from_manifest(item))
    return kind if kind == "bool" else f"{kind}{8 * item['size']}"


def _maker(like: object) -> "Maker | None":
    cls = type(like)
    if cls not in _makers:
        if len(_makers) >= _MAX_CLASSES:
            _makers.clear()
        bases = elements.bases_of(cls)
        _makers[cls] = next((make for base, make in _LIBRARIES if base in bases), None)
    make = _makers.get(cls)
    # A subclass of NumPy's array may be managed memory, which has the GPU for its device.
    if make is _numpy and hasattr(like, "__cuda_array_interface__"):
        return None
    return make


def _torch(like: "Any", shape: tuple[int, ...], dtype: "Any", order: str) -> "Any":
    type_ = getattr(sys.modules["torch"], str(dtype), None)
    if type_ is None:
        raise TypeError(f"PyTorch has no tensors of {dtype}. Pass the output yourself.")
    if order == "C":
        return like.new_empty(shape, dtype=type_)
    return like.new_empty(shape[::-1], dtype=type_).permute(*reversed(range(len(shape))))


def _cupy(like: "Any", shape: tuple[int, ...], dtype: "Any", order: str) -> "Any":
    cupy = sys.modules["cupy"]
    if like.data.device_id == cupy.cuda.runtime.getDevice():
        return cupy.empty(shape, elements.for_numpy(dtype), order)
    with cupy.cuda.Device(like.data.device_id):
        return cupy.empty(shape, elements.for_numpy(dtype), order)


def _numpy(_: object, shape: tuple[int, ...], dtype: "Any", order: str) -> "Any":
    return sys.modules["numpy"].empty(shape, elements.for_numpy(dtype), order)


def _numba(like: "Any", shape: tuple[int, ...], dtype: "Any", order: str) -> "Any":
    """Numba works in the thread's context, as its own launch would."""
    cuda = sys.modules["numba.cuda"]
    return cuda.device_array(shape, elements.for_numpy(dtype), order=order, stream=like.stream)


def _hinted(like: "Any", shape: tuple[int, ...], dtype: "Any", order: str) -> "Any":
    return allocate(like.value, shape, dtype, order)


_LIBRARIES: "list[tuple[tuple[str, str], Maker]]" = [
    (("torch", "Tensor"), _torch),
    (("cupy", "ndarray"), _cupy),
    (("numba", "DeviceNDArrayBase"), _numba),
    (("numba", "ArgHint"), _hinted),
    (("numpy", "ndarray"), _numpy),
    (("numpy", "generic"), _numpy),
]


def _ours(
    like: "Any",
    shape: tuple[int, ...],
    dtype: "Any",
    order: str,
    device: int = -1,
    stream: object = 0,
) -> "Any":
    from . import driver
    from .contexts import OnDevice
    from .host import creation, foreign, places, streams
    from .host.array import DeviceNDArray
    from .host.region import Region

    if hasattr(like, "__cubinet_hint__"):
        return _hinted(like, shape, dtype, order)
    on_host = False
    if isinstance(like, Region):
        device, stream, on_host = like._device, like._stream_object, like._device == places.HOST
    elif device < 0 and hasattr(like, "__dlpack_device__"):
        kind, number = like.__dlpack_device__()
        device = -1 if kind in _CPU_DEVICES else number
    elif device < 0 and (found := foreign.on_device(like, wait=False)) is not None:
        device, stream = found._device, stream or found._stream  # only the driver knows where it is
        on_host = device == places.HOST
        if not on_host and not found._layout.size:  # with no memory, only its stream can say
            with driver.Pushed(streams.context_of(streams.handle_of(stream))):
                device = driver.get("cuCtxGetDevice", ...)
    layout, type_ = creation._form(shape, dtype, None, order)
    context = None if on_host or device >= 0 else places.current()
    if context is None and device < 0:
        return DeviceNDArray._allocate(None, layout, type_, stream)
    with OnDevice(context.device if context else device) as context:
        if type(stream) is int and stream and like is not None and not isinstance(like, Region):
            stream = streams.Stream(stream, context, external=True)
            vars(stream)["_lender"] = like  # the handle may last no longer than that array
        return DeviceNDArray._allocate(context, layout, type_, stream)
