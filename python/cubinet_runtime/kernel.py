"""Make the object that a module's user launches from a manifest entry. The launch is in C."""

import sys

from . import _native, elements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from .loader import Function, Library
    from .module import Module

    Entry = dict[str, Any]

# The numbers are those of NodeKind, Part and ConditionKind in native/launcher.h.
_NODES = {
    "bool": 0, "int": 1, "uint": 2, "float": 3, "bfloat": 4, "complex": 5, "datetime": 6,
    "timedelta": 6, "array": 7, "record": 8, "tuple": 9, "pointer": 10, "none": 11, "omitted": 12,
}  # fmt: skip
_UNSUPPORTED_NODE = 13
_PARTS = {
    "value": 0, "real": 0, "imag": 1, "present": 2, "zero": 3, "data": 4, "count": 5,
    "itemsize": 6, "extent": 7, "stride": 8,
}  # fmt: skip
_CONDITIONS = {"disjoint": 0, "small": 1, "aligned": 2, "contiguous": 3, "small_grid": 4}
_UNKNOWN_CONDITION = 5  # never holds


class Kernel(_native.KernelBase):
    """A compiled kernel: `k[grid, block, stream, shmem](...)`, `k.forall(n)(...)` or `k(...)`."""

    def __new__(cls, module: "Module", entry: "Entry") -> "Self":
        return super().__new__(cls, _plan(entry))

    def __init__(self, module: "Module", entry: "Entry") -> None:
        self.__name__: str = entry["name"]
        self.__qualname__ = self.__name__
        self.__module__ = module.name
        self.__doc__ = entry["doc"] or None
        self._module = module
        self._entry = entry
        self._libraries: dict[tuple[str, str], Library] = {}  # by entry and architecture
        self._functions: dict[tuple[str, int], Function] = {}  # by entry and context

    @property
    def signatures(self) -> tuple[str, ...]:
        """The argument types that it was compiled for."""
        return tuple(signature["text"] for signature in self._entry["signatures"])

    def info(self, device: int | None = None) -> "list[dict[str, Any]]":
        """For each signature: the image that runs on `device` and why, and what it needs."""
        from .info import describe

        return describe(self, device)

    def image(
        self, architecture: str, signature: str | None = None, variant: str = "general"
    ) -> bytes:
        """The cubin, PTX or LTO-IR for an architecture such as "sm_90", "compute_90" or "lto_90".

        `signature` is one of `signatures`, and is needed if there are several.
        """
        from .exports import kernel_image

        return kernel_image(self, architecture, signature, variant)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        arguments = ", ".join(argument["name"] for argument in self._entry["arguments"])
        return f"<kernel {self.__module__}.{self.__name__}({arguments})>"


def _plan(kernel: "Entry") -> tuple[object, ...]:
    """The manifest entry, flattened into the tuples that native/plan.c reads."""
    arguments = kernel["arguments"]
    extents = extents_of(kernel)
    symbols = list(dict.fromkeys(size for _, _, size in extents if isinstance(size, str)))
    over = [symbols.index(name) for name in kernel["over"]]
    return (
        tuple(sys.intern(argument["name"]) for argument in arguments),
        tuple((_constant(each["default"]),) if "default" in each else () for each in arguments),
        tuple(_signature(signature) for signature in kernel["signatures"]),
        tuple(
            (position, axis, *((symbols.index(size), 0) if isinstance(size, str) else (-1, size)))
            for position, axis, size in extents
        ),
        len(symbols),
        len(over),
        (*over, 0, 0, 0)[:3],
        tuple(kernel["block"] or (0, 0, 0)),
    )


def extents_of(kernel: "Entry") -> list[tuple[int, int, str | int]]:
    """Position, axis, and name or fixed size of each declared extent. An integer's axis is -1."""
    names = [argument["name"] for argument in kernel["arguments"]]
    extents = [
        (position, axis, size)
        for position, name in enumerate(names)
        for axis, size in enumerate(kernel["shapes"].get(name, ()))
    ]
    used = {*kernel["over"], *(size for _, _, size in extents)}
    return extents + [(position, -1, name) for position, name in enumerate(names) if name in used]


def _constant(stored: "Any") -> object:
    if isinstance(stored, list):
        return tuple(map(_constant, stored))
    if not isinstance(stored, dict):
        return stored
    return float(stored["float"]) if "float" in stored else complex(*map(float, stored["complex"]))


def _signature(signature: "Entry") -> tuple[object, ...]:
    nodes: list[tuple[object, ...]] = []
    index: dict[tuple[int, ...], int] = {}
    for position, type_ in enumerate(signature["types"]):
        _add_node(type_, (position,), nodes, index)
    parameters = tuple(
        (
            index[tuple(each["place"])],
            _PARTS[each["part"]],
            each.get("axis", 0),
            each["offset"],
            each["size"],
        )
        for each in signature["parameters"]
    )
    variants = tuple(
        (variant["entry"], tuple(_condition(each, index) for each in variant["conditions"]))
        for variant in signature["variants"]
    )
    size = max((offset + size for *_, offset, size in parameters), default=0)
    debug = signature["raises"] is not None
    return tuple(nodes), parameters, variants, size, signature["cooperative"], debug


def _condition(condition: "Entry", index: dict[tuple[int, ...], int]) -> tuple[int, int, int]:
    kind = _CONDITIONS.get(condition["kind"], _UNKNOWN_CONDITION)
    node = index[tuple(condition["place"])] if "place" in condition else -1
    return kind, node, condition.get("bytes", 1)


def _add_node(
    type_: "Entry",
    place: tuple[int, ...],
    nodes: list[tuple[object, ...]],
    index: dict[tuple[int, ...], int],
) -> None:
    optional = type_["kind"] == "optional"
    if optional:
        type_ = type_["item"]
    extra: object = None
    if type_["kind"] == "enum":
        extra = (type_["name"], tuple(map(_constant, type_["members"].values())))
        type_ = type_["item"]
    elif type_["kind"] == "omitted":
        extra = _constant(type_["value"])

    own = index[place] = len(nodes)
    nodes.append(())
    members = type_.get("items", ())
    for position, member in enumerate(members):
        _add_node(member, (*place, position), nodes, index)

    kind = type_["kind"]
    item = type_.get("item", type_)
    sizes = {"array": type_.get("ndim"), "record": 0, "tuple": len(members)}
    nodes[own] = (
        _NODES.get(kind, _UNSUPPORTED_NODE),
        sizes.get(kind, type_.get("size", 0)),
        len(nodes) - own - 1,
        item.get("alignment", 1),
        type_.get("layout", "C"),
        type_.get("written", True),
        optional,
        elements.from_manifest(item),
        extra,
    )
