"""Identify arguments, once for each type, so that a launch only compares integers.

`recipe_for` says how native/readers/ reads the instances of a Python class. No library is ever
imported for that: one whose object we are given is loaded already.

The rest numbers the types of array elements.
A numeric type has DLPack's code and bit count. Every other type gets a negative number for its
canonical name. `from_dtype`, `from_typestr`, `from_descr` and `from_format` also give its size.
"""

import sys
from _thread import RLock

from ._native import View, element_numbers, enums

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .manifest import Type

_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
# Numbers, ordered so that each converts to those after it.
RANKS = {"bool": 0, "int": 1, "uint": 1, "float": 2, "bfloat": 2, "complex": 3}
_KINDS = {
    "i": "int", "u": "uint", "f": "float", "c": "complex", "b": "bool", "M": "datetime",
    "m": "timedelta", "S": "bytes", "U": "text",
}  # fmt: skip
_FORMATS = {"bhilqn": "i", "BHILQN": "u", "efd": "f", "?": "b"}
_numbering = RLock()
_KEPT_VIEW = sys.intern(f"_view_for_{__name__}")  # each wheel has its own class and numbers
# The releases whose private functions native/readers/torch.c and ops/torch.py may use as short
# cuts. Add one only after the tests of the `pytorch` leg in .ci/run have passed on it.
_TESTED_TORCH = {"2.11", "2.13", "2.14"}

# The number of each member of C's named enums, such as READ_TORCH in native/readers/readers.h.
ENUMS = {name: number for text in enums for number, name in enumerate(text.split(", "))}

_BUILTINS = [
    (bool, "bool", "|b1"),
    (int, "int", "<i8"),
    (float, "float", "<f8"),
    (complex, "complex", "<c16"),
]
_NUMPY_SCALARS = {
    "b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex", "M": "time", "m": "time",
}  # fmt: skip


def recipe_for(cls: type) -> tuple[object, ...]:
    """The kind of reader, a scalar's element type, the DLPack exchange table, and the helpers."""
    kind, *rest = _recipe(cls)
    return ENUMS[f"READ_{kind}".upper()], *rest


def bases_of(cls: type) -> dict[tuple[str, str], type]:
    """The class and then its bases, by their library and name, such as ("torch", "Tensor")."""
    return {(str(base.__module__).partition(".")[0], base.__name__): base for base in cls.__mro__}


def _recipe(cls: type) -> tuple[object, ...]:
    bases = bases_of(cls)
    exchange = getattr(cls, "__dlpack_c_exchange_api__", None)
    if issubclass(cls, View):
        return "view", 0, None
    if hasattr(cls, "__cubinet_array__"):
        return "unwrap", 0, None, _from_other_wheel
    if ("torch", "ReadOnlyTensorWrapper") in bases:
        return "constant", 0, None, _plain_tensor
    if ("torch", "Tensor") in bases:
        return "torch", 0, exchange, *_torch_helpers(cls)
    if ("cupy", "ndarray") in bases:
        direct = cls is sys.modules["cupy"].ndarray and hasattr(cls, "_c_contiguous")
        return "cupy", 0, None, None, _cupy_current_stream(), direct
    if ("numba", "DeviceNDArrayBase") in bases:
        own = cls.__name__ == "DeviceNDArray" and cls.__module__.startswith("numba.")
        return "numba", 0, None, _keep_view, _KEPT_VIEW, own
    if ("numpy", "MaskedArray") in bases:
        return "unwrap", 0, None, _refuse_mask
    if ("numpy", "ndarray") in bases:
        return "numpy", 0, None, bases["numpy", "ndarray"]
    if ("enum", "Enum") in bases:
        return "enum", 0, None
    if ("numpy", "generic") in bases:
        return _numpy_scalar(cls)
    for builtin, kind, typestr in _BUILTINS:
        if issubclass(cls, builtin):
            return kind, from_typestr(typestr)[0], None
    if issubclass(cls, tuple):
        return "tuple", 0, None
    return _other(cls, bases, exchange)


def _other(cls: type, bases: dict[tuple[str, str], type], exchange: object) -> tuple[object, ...]:
    libraries = {library for library, _ in bases}
    if ("jax", "Tracer") in bases:
        return "unwrap", 0, None, _refuse_tracer
    if libraries & {"jax", "jaxlib"} and hasattr(cls, "__dlpack__"):
        # What buffer_callback hands over says in its DLPack flags whether it is a result.
        return "xla_buffer" if hasattr(cls, "writeable") else "immutable", 0, None
    # These spare a launch the Python method __cuda_stream__, which old versions lack.
    if "torch" in libraries and hasattr(cls, "cuda_stream"):
        return "stream", 0, None, "cuda_stream"
    if "cupy" in libraries and any(name.endswith("Stream") for _, name in bases):
        return "stream", 0, None, "ptr"
    if ("numba", "ArgHint") in bases:
        return "input" if ("numba", "In") in bases else "unwrap", 0, None, _value
    if hint := getattr(cls, "__cubinet_hint__", None):  # see host/hints.py
        return "input" if hint == "in" else "unwrap", 0, None, _value
    if ("_ctypes", "_SimpleCData") in bases:
        return "unwrap", 0, None, _value
    return "protocols" if exchange is None else "exchange", 0, exchange


def stream_handle(given: "Any") -> object:
    """The handle of another library's stream, or None if `given` is no stream."""
    if (protocol := getattr(given, "__cuda_stream__", None)) is not None:
        pair = protocol if isinstance(protocol, tuple) else protocol()
        return pair[1] if isinstance(pair, tuple) and len(pair) == 2 and not pair[0] else None
    bases = bases_of(type(given))
    if ("numba", "Stream") in bases:  # of Numba's own CUDA target, with ctypes or NVIDIA's bindings
        return int(getattr(given.handle, "value", given.handle) or 0)
    if ("torch", "Stream") in bases and given.device.type == "cpu":
        return 0
    if ("torch", "Stream") in bases and given.device.type == "cuda":
        names = "stream_id", "device_index", "device_type"
        typed = sys.modules["torch"].cuda.Stream(**{name: getattr(given, name) for name in names})
        return typed.cuda_stream
    return None


def _cupy_current_stream() -> "Any":
    """A function from a device's number to its current stream."""
    cupy = sys.modules["cupy"]
    if int(getattr(cupy, "__version__", "13").partition(".")[0]) >= 13:
        return cupy.cuda.get_current_stream

    def current_stream(device: int) -> object:
        with cupy.cuda.Device(device):
            return cupy.cuda.get_current_stream()

    return current_stream


def _plain_tensor(wrapper: "Any") -> object:
    """The same memory and flags, without the subclass that forbids asking for them."""
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunctionSubclass():
        return torch.Tensor.as_subclass(wrapper, torch.Tensor)


def _from_other_wheel(array: "Any") -> View:
    facts = array.__cubinet_array__()
    dtype = facts["dtype"]
    element = from_typestr(dtype) if isinstance(dtype, str) else from_dtype(dtype)
    layout = facts["address"], tuple(facts["shape"]), tuple(facts["strides"])
    return View(*layout, element, facts["device"], facts["stream"], facts["read_only"])


def _keep_view(array: "Any") -> View:
    """Describe one of Numba's device arrays for good, as its own launcher does."""
    address = array.device_ctypes_pointer.value or 0
    view = View(address, tuple(array.shape), tuple(array.strides), from_dtype(array.dtype), 0)
    vars(array)[_KEPT_VIEW] = view
    return view


def _value(wrapper: "Any") -> object:
    return 0 if wrapper.value is None else wrapper.value  # ctypes spells a null pointer None


def _refuse_tracer(_: object) -> None:
    raise TypeError("JAX is tracing this array, so it has no memory. Call the result of jax_op().")


def _refuse_mask(_: object) -> None:
    raise TypeError("A kernel would ignore a masked array's mask. Pass its filled() or its data.")


def _numpy_scalar(cls: type) -> tuple[object, ...]:
    numpy = sys.modules["numpy"]
    if issubclass(cls, numpy.void):
        return "unwrap", 0, None, numpy.asarray  # a 0-d array over the record's own memory
    dtype = numpy.dtype(cls)
    kind = "float" if dtype.name == "bfloat16" else _NUMPY_SCALARS.get(dtype.kind)
    if kind is None:
        return "unwrap", 0, None, numpy.generic.item
    if dtype.char in "gG":
        return "unwrap", 0, None, _to_double
    return kind, from_dtype(dtype)[0], None


def _to_double(number: "Any") -> float | complex:
    """A long double, which Python would turn into infinity if it is too large."""
    for part in number.real, number.imag:
        if abs(part) > sys.float_info.max and abs(part) != float("inf"):
            raise OverflowError(f"{number!s} does not fit float64.")
    return complex(number) if number.dtype.kind == "c" else float(number)


def is_tested_torch() -> bool:
    version = getattr(sys.modules["torch"], "__version__", "")
    release, _, patch = version.partition("+")[0].rpartition(".")
    return release in _TESTED_TORCH and patch.isdigit()  # so not a nightly build


def _torch_helpers(tensor: type) -> tuple[object, ...]:
    torch = sys.modules["torch"]
    return (
        lambda given: torch.utils.dlpack.to_dlpack(given),
        lambda device: torch.cuda.current_stream(device).cuda_stream,
        # A subclass can answer for its flags itself, through __torch_function__.
        is_tested_torch() and tensor in (torch.Tensor, torch.nn.Parameter),
        torch.is_grad_enabled,
    )


def torch_tracer() -> str | None:
    """The tracer that would leave out a launch. None if PyTorch is in no mode at all, else ""."""
    torch = sys.modules["torch"]
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if getattr(proxies, "get_proxy_mode", lambda: None)() is not None:
        return "make_fx or torch.export"
    if torch._C._get_tracing_state():
        # It records a whole autograd.Function, inside which forward gradients are off.
        whole = not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
        return "" if whole else "torch.jit.trace"
    return "" if torch._C._len_torch_dispatch_stack() else None


def torch_transform(tensor: object) -> str | None:
    """The transform of torch.func that has wrapped this tensor, if one has."""
    functorch = sys.modules["torch"]._C._functorch
    if functorch.is_batchedtensor(tensor) or functorch.is_legacy_batchedtensor(tensor):
        return "torch.vmap"
    return "a transform of torch.func" if functorch.is_functorch_wrapped_tensor(tensor) else None


def torch_only_launches() -> bool:
    """Whether this thread's dispatch keys add nothing to an operator that needs no gradient."""
    torch = sys.modules["torch"]
    keys, included = torch._C.DispatchKey, torch._C._dispatch_tls_local_include_set()
    others = included.remove(keys.BackendSelect).remove(keys.ADInplaceOrView)
    casting = torch.is_autocast_enabled("cuda") or torch.is_autocast_enabled("cpu")
    return not casting and others.highestPriorityTypeId() == keys.Undefined


def torch_samples() -> list[tuple[object, ...]]:
    """A tensor with each flag and one with none, and what Python says of them, for torch.c."""
    torch = sys.modules["torch"]
    try:
        made = [torch.empty(0, dtype=torch.complex64, device="cpu") for _ in range(4)]
        torch._C._set_neg(made[0], True)
        torch._C._set_conj(made[1], True)
        made[2].requires_grad_()
        with torch.inference_mode():
            made.append(torch.empty(0, device="cpu"))
        size = torch.Tensor.__basicsize__
        return [
            (t, size, t._cdata, t.is_neg(), t.is_conj(), t.requires_grad, t.is_inference())
            for t in made
        ]
    except Exception:  # a mode or transform forbids them, which must not fail the user's launch
        return []


def bump_version(tensor: "Any") -> None:
    """Tell autograd that the tensor is written. One from inference mode has no version."""
    graph: Any = getattr(getattr(sys.modules["torch"], "autograd", None), "graph", None)
    if hasattr(graph, "increment_version") and not tensor.is_inference():  # from PyTorch 2.1
        graph.increment_version(tensor)


def constant(stored: "Any") -> object:
    """A default value, from the manifest's form of it."""
    if isinstance(stored, list):
        return tuple(map(constant, stored))
    if not isinstance(stored, dict):
        return stored
    return float(stored["float"]) if "float" in stored else complex(*map(float, stored["complex"]))


def from_manifest(type_: "Type") -> int:
    """0 for a type that no array can hold."""
    if type_["kind"] == "record":
        fields = [
            (field["offset"], field["name"], from_manifest(field["type"]), field["shape"])
            for field in type_["fields"]
        ]
        return _record(fields, type_["size"])
    return _simple(type_["kind"], type_["size"], type_.get("unit", "")) if "size" in type_ else 0


def from_dtype(dtype: "Any") -> tuple[int, int]:
    if dtype.names is not None:
        fields = []
        for name in dtype.names:
            member, offset = dtype.fields[name][:2]
            fields.append((offset, name, from_dtype(member.base)[0], member.shape))
        return _record(fields, dtype.itemsize), dtype.itemsize
    if dtype.kind in _KINDS and dtype.type.__module__ == "numpy":
        return from_typestr(dtype.str)
    if dtype.name == "bfloat16" and dtype.isnative:
        return _simple("bfloat", 2), 2
    return _number(str(dtype)), dtype.itemsize


def from_typestr(typestr: str) -> tuple[int, int]:
    if typestr == "bfloat16":  # as host/dtypes.py spells it
        return _simple("bfloat", 2), 2
    order, letter = typestr[0], typestr[1]
    digits, _, unit = typestr[2:].partition("[")
    size = int(digits) * (4 if letter == "U" else 1)
    if order not in "<>|=" or not 0 <= size < 2**31:
        raise ValueError(typestr)
    if letter not in _KINDS:
        return _number(typestr), size
    number = _simple(_KINDS[letter], size, unit.removesuffix("]"))
    swapped = order == ">" and size > 1 and letter != "S"
    return _number(f"big-endian {name_of(number)}") if swapped else number, size


def for_numpy(dtype: "Any") -> "Any":
    """`dtype`, unless it is the name of bfloat16, which NumPy knows only from ml_dtypes."""
    if not isinstance(dtype, str) or dtype != "bfloat16":
        return dtype
    try:
        return __import__("ml_dtypes").bfloat16
    except ImportError:
        raise TypeError(
            "NumPy has no bfloat16. Install ml_dtypes, or pass the array to torch.from_dlpack."
        ) from None


def from_descr(typestr: str, descr: "list[Any] | None") -> tuple[int, int]:
    number, size = from_typestr(typestr)
    if descr is not None and any(field[0] for field in descr):
        number, described = _from_fields(descr)
        if described != size:
            raise ValueError(descr)
    return number, size


def from_format(text: str) -> tuple[int, int]:
    """`text` is a buffer's item size, a space, and its format."""
    size, _, format_ = text.partition(" ")
    code = format_.lstrip("@=<>!")
    letters = [letter for codes, letter in _FORMATS.items() if len(code) == 1 and code in codes]
    if code in ("Zf", "Zd"):
        letters = ["c"]
    if not letters:
        return _number(f"buffer format {format_!r}"), int(size)
    return from_typestr((">" if format_[0] in ">!" else "<") + letters[0] + size)


def name_of(number: int) -> str:
    if number < 0:
        return next(name for name, known in list(element_numbers.items()) if known == number)
    lanes, code, bits = number >> 16, number >> 8 & 0xFF, number & 0xFF
    kinds = {code: kind for kind, code in _CODES.items()}
    name = f"{kinds[code]}{bits}" if code in kinds else f"DLPack type {code} of {bits} bits"
    name = "bool" if name == "bool8" else name
    return f"{name}x{lanes + 1}" if lanes else name


def convert_time(value: "Any", number: int) -> int:
    """The ticks of a NumPy time in another unit, which must hold it exactly."""
    name = name_of(number)
    if not name.startswith(type(value).__name__):
        raise TypeError(name)
    converted = value.astype(name, casting="same_kind")  # a month has no length in days
    if converted.astype(value.dtype).tobytes() != value.tobytes():
        raise OverflowError(name)
    return int(converted.astype("int64"))


def _from_fields(descr: "list[Any]") -> tuple[int, int]:
    fields, offset = [], 0
    for name, type_, *rest in descr:
        number, size = from_typestr(type_) if isinstance(type_, str) else _from_fields(type_)
        shape = rest[0] if rest else ()
        if name:  # the others are padding
            fields.append((offset, name if isinstance(name, str) else name[1], number, shape))
        for extent in shape:
            size *= extent
        offset += size
    return _record(fields, offset), offset


def _simple(kind: str, size: int, unit: str = "") -> int:
    if kind in _CODES and 0 < size < 32:
        return _CODES[kind] << 8 | 8 * size
    if kind in ("datetime", "timedelta"):
        return _number(f"{kind}64[{unit}]" if unit else f"{kind}64")
    return _number(f"{kind}({size // 4 if kind == 'text' else size})")


def _record(fields: "list[tuple[int, str, int, Any]]", size: int) -> int:
    members = ", ".join(
        f"{name!r}: {name_of(number)}{list(shape) or ''} at {offset}"
        for offset, name, number, shape in sorted(fields, key=lambda field: field[:2])
    )
    return _number(f"record({members}; {size} bytes)")


def _number(name: str) -> int:
    with _numbering:
        return element_numbers.setdefault(name, -1 - len(element_numbers))
