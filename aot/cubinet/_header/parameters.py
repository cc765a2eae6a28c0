"""Name the parameters into which arguments are flattened, and derive those that a caller need not
give: an array is then just its address and extents, with strides if it is not contiguous."""

from collections.abc import Iterator
from dataclasses import dataclass

from .._model.manifest import Argument, Parameter, Place, Type
from .text import Scope, letters
from .types import Types, declare

Piece = tuple[Place, str, int | None]  # where in the arguments, which part, which axis


@dataclass(frozen=True)
class Slot:
    type: str
    name: str
    derived: str | None  # an expression in the slots that are not derived

    @property
    def declaration(self) -> str:
        return declare(self.type, self.name)

    @property
    def value(self) -> str:
        return self.derived or self.name


def kernel_pieces(parameters: list[Parameter]) -> list[Piece]:
    return [(each["place"], each["part"], each.get("axis")) for each in parameters]


def function_pieces(types: list[Type]) -> list[Piece]:
    """The parameters of a function with Numba's C ABI."""
    return [piece for i, type in enumerate(types) for piece in _flatten(type, [i])]


def _flatten(type: Type, place: Place) -> Iterator[Piece]:
    match type["kind"]:
        case "array":
            for part in ("zero", "zero", "count", "itemsize", "data"):
                yield place, part, None
            for part in ("extent", "stride"):
                yield from ((place, part, axis) for axis in range(type["ndim"]))
        case "complex":
            yield from ((place, part, None) for part in ("real", "imag"))
        case "tuple":
            for i, item in enumerate(type["items"]):
                yield from _flatten(item, [*place, i])
        case "optional":
            yield from _flatten(type["item"], place)
            yield place, "present", None
        case "none":
            yield place, "zero", None
        case "omitted":
            pass
        case _:
            yield place, "value", None


def type_at(types: list[Type], place: Place) -> Type:
    for index in place:
        type = types[index]
        type = type["item"] if type["kind"] == "optional" else type
        types = type.get("items", [])
    return type


def name_at(arguments: list[Argument], place: Place) -> str:
    return "_".join([letters(arguments[place[0]]["name"]), *map(str, place[1:])])


def slots(
    pieces: list[Piece], arguments: list[Argument], types: list[Type], spell: Types
) -> list[Slot]:
    scope = Scope()
    names = []
    for place, part, axis in pieces:
        suffix = {"value": "", "data": "", "zero": "_unused"}.get(part, f"_{part}")
        names.append(scope.claim(f"{name_at(arguments, place)}{suffix}{_or_nothing(axis)}"))

    def slot(piece: Piece, name: str) -> Slot:
        place, part, axis = piece
        type = type_at(types, place)
        match part:
            case "value":
                return Slot(spell.passed(type), name, None)
            case "real" | "imag":
                return Slot("float" if type["size"] == 8 else "double", name, None)
            case "present":
                return Slot("cubinet_bool", name, None)
            case "zero":
                return Slot("void *", name, "0")
            case "data":
                return Slot(spell.pointer(type["item"], type.get("written", True)), name, None)
        extents = [n for p, n in zip(pieces, names, strict=True) if p[:2] == (place, "extent")]
        itemsize = f"(long long)sizeof({spell.stored(type['item'])})"
        if part == "count":
            return Slot("long long", name, " * ".join(extents) or "1")
        if part == "itemsize":
            return Slot("long long", name, itemsize)
        if part == "stride" and axis is not None and type["layout"] != "A":
            inner = extents[axis + 1 :] if type["layout"] == "C" else extents[:axis]
            return Slot("long long", name, " * ".join([itemsize, *inner]))
        return Slot("long long", name, None)

    return [slot(piece, name) for piece, name in zip(pieces, names, strict=True)]


def _or_nothing(axis: int | None) -> str:
    return "" if axis is None else str(axis)
