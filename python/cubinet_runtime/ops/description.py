"""What a call takes and would give, worked out from shapes and dtypes alone.

Frameworks trace with arrays that have no memory, and whose extents may be symbols. So this file
repeats, for such arrays, how native/core/ chooses a signature and checks the extents:

    describe(rms_forward, [Array((4, 8, 512), "float16"), Array((512,), "float16"), 1e-6]).outputs
    {"y": Array((4, 8, 512), "float16"), "rstd": Array((4, 8), "float32")}
"""

import inspect
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple, Protocol

from .. import elements
from ..elements import RANKS
from ..interfaces import Kernel
from ..manifest import Kernel as Entry
from ..manifest import Type

REQUIRED = inspect.Parameter.empty

_PYTHON_TYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_STRIDED_COST = 1 << 24  # as in match.c


class Array(NamedTuple):
    """An array with no memory."""

    shape: tuple[Any, ...]  # integers, or a framework's symbols for them
    dtype: str  # such as "float32", "bfloat16" or "bool"


class Scalar(NamedTuple):
    """A number whose value is not known yet."""

    dtype: str
    value: Any = None  # the framework's symbol for an integer, which an extent may then be


class Parameter(NamedTuple):
    """One argument of a kernel."""

    name: str
    types: tuple[str, ...]  # one for each signature, as that spells it
    kinds: frozenset[str]  # such as "array", "float" or "tuple"; "none" if it takes None
    shape: tuple[str | int, ...] | None  # as declared, such as ("*m", "n")
    written: bool  # under any signature
    output: bool
    zeroed: bool
    default: Any  # or `inspect.Parameter.empty`. That of an output is None.
    result: int = 0  # of an output: its place among the results
    members: frozenset[str] = frozenset()  # of a tuple: the kinds of its members


class Description(NamedTuple):
    """What one call would do."""

    signature: int  # an index into the kernel's signatures
    outputs: dict[str, Array]  # in the order in which the call returns them
    written: tuple[str, ...]  # the inputs that it may write
    layouts: dict[str, str]  # of the arrays, outputs too: "C", "F", or "A" for any strides


class Operation(Protocol):
    """All that an operator needs of a kernel or a ufunc.

    Its inputs are the parameters that are no outputs, in order. A call takes one value for each
    parameter, with None for an output, and gives one output alone and several as a tuple.
    """

    __name__: str

    @property
    def parameters(self) -> tuple[Parameter, ...]: ...
    def _describe(self, inputs: Sequence[Any], /) -> Description: ...
    def __call__(self, *arguments: Any) -> Any: ...


def inputs_of(operation: Operation) -> list[Parameter]:
    return [each for each in operation.parameters if not each.output]


def outputs_of(operation: Operation) -> list[Parameter]:
    """In the order in which a call returns them."""
    outputs = (each for each in operation.parameters if each.output)
    return sorted(outputs, key=lambda each: each.result)


def star_of(parameter: Parameter) -> str | None:
    """The name of its leading axes, such as "*m"."""
    first = str((parameter.shape or ("",))[0])
    return first if first.startswith("*") else None


def common_star(parameters: Sequence[Parameter]) -> str | None:
    """For vmap: the leading axes of all that a call writes, if their size decides nothing else."""
    stars = {star_of(each) for each in parameters if each.output or each.written}
    if len(stars) != 1 or (star := stars.pop()) is None:
        return None
    used = {word for each in parameters for word in (each.shape or (each.name,))}
    return None if star[1:] in used else star


def parameters_of(entry: Entry) -> tuple[Parameter, ...]:
    found = []
    for position, argument in enumerate(entry["arguments"]):
        name, types = argument["name"], [each["types"][position] for each in entry["signatures"]]
        shape = entry["shapes"].get(name)
        if shape and name in entry.get("batched", ()):
            shape = [f"*{shape[0]}", *shape[1:]]
        output = name in entry.get("outputs", ())
        default = elements.constant(argument["default"]) if "default" in argument else REQUIRED
        found.append(
            Parameter(
                name,
                tuple(each["name"] for each in types),
                frozenset(kind for each in types for kind in _kinds(each)),
                None if shape is None else tuple(shape),
                any(map(_is_written, types)),
                output,
                name in entry.get("zeroed", ()),
                None if output else default,
                entry["outputs"].index(name) if output else 0,
                frozenset(m["kind"] for each in types for m in _required(each).get("items", ())),
            )
        )
    return tuple(found)


def _kinds(type_: Type) -> list[str]:
    if type_["kind"] == "omitted" and type_["value"] is None:
        return ["omitted", "none"]
    return ["none", type_["item"]["kind"]] if type_["kind"] == "optional" else [type_["kind"]]


def _is_written(type_: Type) -> bool:
    if type_["kind"] == "optional":
        return _is_written(type_["item"])
    if type_["kind"] in ("array", "pointer", "record"):
        return type_.get("written", True)
    return any(map(_is_written, type_.get("items", ())))


def python_signature(parameters: Sequence[Parameter]) -> inspect.Signature:
    """An output that comes before a required input is shown as a keyword."""
    required = [index for index, each in enumerate(parameters) if each.default is REQUIRED]
    inner = any(each.output for each in parameters[: max(required, default=0)])
    shown = [
        inspect.Parameter(
            each.name,
            inspect.Parameter.KEYWORD_ONLY
            if inner and each.output
            else inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=each.default,
        )
        for each in parameters
    ]
    if all(each.name != "stream" for each in parameters):
        shown.append(inspect.Parameter("stream", inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(sorted(shown, key=lambda each: each.kind))


def bind(operation: Operation, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """One value for each input, from a call that names no outputs."""
    inputs = inputs_of(operation)
    subject = f"{operation.__name__}():"
    if len(args) > len(inputs):
        raise TypeError(f"{subject} it takes {len(inputs)} input(s), but {len(args)} were given.")
    given = {each.name: value for each, value in zip(inputs, args, strict=False)}
    for name, value in kwargs.items():
        if name in given:
            raise TypeError(f"{subject} got multiple values for argument '{name}'.")
        if all(each.name != name for each in inputs):
            raise TypeError(f"{subject} got an unexpected keyword argument '{name}'.")
        given[name] = value
    for each in inputs:
        if given.setdefault(each.name, each.default) is REQUIRED:
            raise TypeError(f"{subject} argument '{each.name}' is missing.")
    return [given[each.name] for each in inputs]


def describe(
    kernel: Kernel, inputs: Sequence[Any], equal: Callable[[Any, Any], Any] = operator.eq
) -> Description:
    """Raises the TypeError, OverflowError or ValueError that names the argument at fault.

    `inputs` has an `Array`, a `Scalar`, a number, None or a tuple of those for each argument that
    is no output, as `bind` gives them. Arrays count as contiguous. `equal` compares two extents.
    """
    entry = kernel._entry
    outputs, batched = entry.get("outputs", []), entry.get("batched", [])
    names = [argument["name"] for argument in entry["arguments"]]
    given = dict(zip((name for name in names if name not in outputs), inputs, strict=True))
    leading: dict[str, tuple[Any, ...]] = {}
    for name, value in given.items():
        if name in batched and isinstance(value, Array):
            count = len(value.shape) - len(entry["shapes"][name]) + 1
            if count >= 0:
                leading[name] = value.shape[:count]
                given[name] = Array((math.prod(leading[name]), *value.shape[count:]), value.dtype)

    index = _choose(kernel, names, given)
    types = dict(zip(names, map(_required, entry["signatures"][index]["types"]), strict=True))
    batches = _check_batches(kernel, leading, equal)
    sizes = _check_extents(kernel, given, equal)
    made = {}
    for name in outputs:
        declared = entry["shapes"][name]
        if any(word not in sizes for word in declared if isinstance(word, str)):
            raise ValueError(
                f"{kernel.__name__}(): the shape of argument '{name}' depends on an integer whose "
                "value is not known while tracing."
            )
        shape = tuple(sizes[word] if isinstance(word, str) else word for word in declared)
        if any(isinstance(extent, int) and extent < 0 for extent in shape):
            raise ValueError(f"{kernel.__name__}(): argument '{name}' has a negative size.")
        if name in batched:
            shape = (*batches.get(declared[0], shape[:1]), *shape[1:])
        made[name] = Array(shape, dtype_of(types[name]["item"]))
    written = (n for n, value in given.items() if value is not None and _is_written(types[n]))
    layouts = {name: str(each["layout"]) for name, each in types.items() if "layout" in each}
    return Description(index, made, tuple(written), layouts)


def dtype_of(item: Type) -> str:
    return elements.name_of(elements.from_manifest(item))


def _required(type_: Type) -> Type:
    return type_["item"] if type_["kind"] == "optional" else type_


def _choose(kernel: Kernel, names: list[str], given: dict[str, Any]) -> int:
    signatures = kernel._entry["signatures"]
    costs: list[dict[str, float]] = [
        {
            name: _cost(type_, given[name]) if name in given else type_["layout"] != "C"
            for name, type_ in zip(names, signature["types"], strict=True)
        }
        for signature in signatures
    ]
    faults = [[name for name, cost in each.items() if not math.isfinite(cost)] for each in costs]
    totals = [sum(each.values()) for each in costs]
    best = min(range(len(costs)), key=lambda i: (len(faults[i]), 0 if faults[i] else totals[i]))
    if not faults[best]:
        return best
    name = min(faults[best], key=lambda name: math.isnan(costs[best][name]))
    subject = f"{kernel.__name__}(): argument '{name}' is"
    if math.isnan(costs[best][name]):
        wanted = signatures[best]["types"][names.index(name)]["name"]
        raise OverflowError(f"{subject} {given[name]!r}, which does not fit {wanted}.")
    raise TypeError(
        f"{subject} {_shown(given[name])}, but no compiled signature takes that.\n"
        f"  given:    {_shown(tuple(given.values()))}\n"
        "  compiled: " + "\n            ".join(each["text"] for each in signatures)
    )


def _shown(value: Any) -> str:
    if isinstance(value, Array):
        return f"{value.dtype}[{', '.join(':' * len(value.shape)) or '()'}]"
    if isinstance(value, Scalar):
        return value.dtype
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    return "None" if value is None else type(value).__name__


def _cost(type_: Type, value: Any) -> float:
    """As match.c counts it. Infinite for the wrong type, and NaN for a value out of range."""
    kind = type_["kind"]
    if kind == "optional":
        return 1 + (0 if value is None else _cost(type_["item"], value))
    if isinstance(value, Array):
        if kind != "array" or (dtype_of(type_["item"]), type_["ndim"]) != (
            value.dtype,
            len(value.shape),
        ):
            return math.inf
        return {"C": 0, "A": _STRIDED_COST, "F": 2 * _STRIDED_COST}[type_["layout"]]
    if kind == "omitted":
        same = not isinstance(value, Scalar) and value == elements.constant(type_["value"])
        return 0 if same else math.inf
    if kind == "tuple" and isinstance(value, tuple) and not isinstance(value, Scalar):
        members = type_["items"]
        return sum(map(_cost, members, value)) if len(members) == len(value) else math.inf
    if kind == "enum":
        plain = value.value if isinstance(value, Enum) else value
        known = plain in map(elements.constant, type_["members"].values())
        return _cost(type_["item"], plain) + 256 * (plain is value) if known else math.inf
    if kind in RANKS:
        return _scalar_cost(type_, value)
    return 0 if kind == "none" and value is None else math.inf


def scalar_dtype(value: Any) -> str:
    """Of a `Scalar`, or of a number of Python or NumPy. Empty for anything else."""
    if isinstance(value, Scalar) or getattr(value, "shape", None) == ():
        return str(value.dtype)
    return next((name for cls, name in _PYTHON_TYPES.items() if isinstance(value, cls)), "")


def _scalar_cost(type_: Type, value: Any) -> float:
    dtype = scalar_dtype(value)
    rank, wanted = RANKS.get(dtype.rstrip("0123456789")), RANKS[type_["kind"]]
    if rank is None or rank > max(wanted, 1):
        return math.inf
    if not _fits(type_, value):
        return math.nan
    if dtype == dtype_of(type_):
        return 0
    return 32 * (wanted - rank if wanted >= rank else 4) + 17 - type_["size"]


def _fits(type_: Type, value: Any) -> bool:
    kind, bits = type_["kind"], 8 * type_["size"]
    if not isinstance(value, numbers.Number):
        return True  # the launch checks it
    number: Any = value
    if RANKS[kind] <= 1:
        low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1)) if kind == "int" else (0, 2**bits)
        return low <= int(number) < (2 if kind == "bool" else high)
    # The least that rounds to infinity.
    bits //= 2 if kind == "complex" else 1
    digits, top = (
        (8, 128) if kind == "bfloat" else {16: (11, 16), 32: (24, 128)}.get(bits, (53, 1024))
    )
    limit = 2**top - 2 ** (top - digits - 1)
    parts = (
        [int(number)]
        if isinstance(number, numbers.Integral)
        else [float(number.real), float(number.imag)]
    )
    return not any(limit <= abs(part) < math.inf for part in parts)


def _check_batches(
    kernel: Kernel, leading: dict[str, tuple[Any, ...]], equal: Callable[[Any, Any], Any]
) -> dict[str | int, tuple[Any, ...]]:
    """The leading axes that each starred name stands for."""
    first: dict[str | int, str] = {}
    for name, axes in leading.items():
        other = first.setdefault(kernel._entry["shapes"][name][0], name)
        if other == name or len(axes) == len(leading[other]) == 1:
            continue
        if len(axes) != len(leading[other]) or not all(map(equal, axes, leading[other])):
            raise ValueError(
                f"{kernel.__name__}(): argument '{name}' has the leading axes {tuple(axes)}, but "
                f"'{other}' has {tuple(leading[other])}."
            )
    return {word: leading[name] for word, name in first.items()}


def _check_extents(
    kernel: Kernel, given: dict[str, Any], equal: Callable[[Any, Any], Any]
) -> dict[str, Any]:
    """The size that each name stands for."""
    shapes = kernel._entry["shapes"]
    extents = [
        (f"axis {axis} of argument '{name}'", word, value.shape[axis])
        for name, value in given.items()
        if isinstance(value, Array)
        for axis, word in enumerate(shapes.get(name, ()))
    ]
    for name, value in given.items():
        size = value.value if isinstance(value, Scalar) else value
        known = size is not None if isinstance(value, Scalar) else hasattr(size, "__index__")
        if known and any(name in words for words in shapes.values()):
            extents.append((f"argument '{name}'", name, size))
    found: dict[str, tuple[str, Any]] = {}
    for where, word, size in extents:
        source, wanted = (
            found.setdefault(word, (where, size)) if isinstance(word, str) else ("", word)
        )
        if source != where and not equal(size, wanted):
            cause = f"{word} is {wanted}, from {source}" if source else f"it must be {wanted}"
            raise ValueError(f"{kernel.__name__}(): {where} is {size}, but {cause}.")
    return {word: size for word, (_, size) in found.items()}
