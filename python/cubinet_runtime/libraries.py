"""Work out, once for each Python type, how native/values.c reads its instances.

No library is ever imported here: one whose object we are given is loaded already.
"""

import sys

from . import _native, elements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# ReaderKind in native/launcher.h, with the helpers that each takes.
(
    BOOL,
    INT,
    FLOAT,
    COMPLEX,
    TIME,
    TUPLE,
    ENUM,
    VIEW,
    TORCH,  # to a capsule, current stream, whether short cuts apply, grad mode
    CUPY,  # nothing, current stream, whether short cuts apply
    NUMPY,  # the one class that is known not to be device memory
    EXCHANGE,
    IMMUTABLE,  # through __dlpack__, and never written
    UNWRAP,  # a function that gives the object to read instead
    INPUT,  # the same, and a host array is not copied back
    STREAM,  # the attribute that holds the handle
    PROTOCOLS,  # CUDA Array Interface, __dlpack__, buffer or __index__; an attribute with strides
) = range(17)

_BUILTINS = [
    (bool, BOOL, "|b1"),
    (int, INT, "<i8"),
    (float, FLOAT, "<f8"),
    (complex, COMPLEX, "<c16"),
]
_NUMPY_SCALARS = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX, "M": TIME, "m": TIME}


def recipe_for(cls: type) -> tuple[object, ...]:
    """The kind of reader, a scalar's element type, the DLPack exchange table, and the helpers."""
    bases = {(str(base.__module__).partition(".")[0], base.__name__): base for base in cls.__mro__}
    exchange = getattr(cls, "__dlpack_c_exchange_api__", None)
    if issubclass(cls, _native.View):
        return VIEW, 0, None
    if hasattr(cls, "__cubinet_array__"):
        from .host.importing import from_other_wheel

        return UNWRAP, 0, None, from_other_wheel
    if ("torch", "Tensor") in bases:
        return TORCH, 0, exchange, *_torch_helpers(cls)
    if ("cupy", "ndarray") in bases:
        direct = cls is sys.modules["cupy"].ndarray and hasattr(cls, "_c_contiguous")
        return CUPY, 0, None, None, sys.modules["cupy"].cuda.get_current_stream, direct
    if ("numba", "DeviceNDArrayBase") in bases:
        return PROTOCOLS, 0, None, "strides"  # its interface calls a broadcast array contiguous
    if ("numpy", "MaskedArray") in bases:
        return UNWRAP, 0, None, _refuse_mask
    if ("numpy", "ndarray") in bases:
        return NUMPY, 0, None, bases["numpy", "ndarray"]
    if ("enum", "Enum") in bases:
        return ENUM, 0, None
    if ("numpy", "generic") in bases:
        return _numpy_scalar(cls)
    for builtin, kind, typestr in _BUILTINS:
        if issubclass(cls, builtin):
            return kind, elements.from_typestr(typestr)[0], None
    if issubclass(cls, tuple):
        return TUPLE, 0, None
    return _other(cls, bases, exchange)


def _other(cls: type, bases: dict[tuple[str, str], type], exchange: object) -> tuple[object, ...]:
    libraries = {library for library, _ in bases}
    if libraries & {"jax", "jaxlib"} and hasattr(cls, "__dlpack__"):
        return IMMUTABLE, 0, None
    # These spare a launch the Python method __cuda_stream__, which old versions lack.
    if "torch" in libraries and hasattr(cls, "cuda_stream"):
        return STREAM, 0, None, "cuda_stream"
    if "cupy" in libraries and any(name.endswith("Stream") for _, name in bases):
        return STREAM, 0, None, "ptr"
    if ("numba", "ArgHint") in bases:
        return INPUT if ("numba", "In") in bases else UNWRAP, 0, None, _value
    if ("_ctypes", "_SimpleCData") in bases:
        return UNWRAP, 0, None, _value
    return PROTOCOLS if exchange is None else EXCHANGE, 0, exchange


def _value(wrapper: "Any") -> object:
    return 0 if wrapper.value is None else wrapper.value  # ctypes spells a null pointer None


def _refuse_mask(_: object) -> None:
    raise TypeError("A kernel would ignore a masked array's mask. Pass its filled() or its data.")


def _numpy_scalar(cls: type) -> tuple[object, ...]:
    numpy = sys.modules["numpy"]
    if issubclass(cls, numpy.void):
        return UNWRAP, 0, None, numpy.asarray  # a 0-d array over the record's own memory
    dtype = numpy.dtype(cls)
    kind = FLOAT if dtype.name == "bfloat16" else _NUMPY_SCALARS.get(dtype.kind)
    if kind is None:
        return UNWRAP, 0, None, numpy.generic.item
    return kind, elements.from_dtype(dtype)[0], None


def _torch_helpers(tensor: type) -> tuple[object, ...]:
    torch = sys.modules["torch"]
    return (
        lambda given: torch.utils.dlpack.to_dlpack(given),
        lambda device: torch.cuda.current_stream(device).cuda_stream,
        # A subclass can answer for its flags itself, through __torch_function__.
        tensor.__module__ in ("torch", "torch.nn.parameter"),
        torch.is_grad_enabled,
    )
