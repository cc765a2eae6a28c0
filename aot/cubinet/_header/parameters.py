"""Name the parameters that the manifest lists, and derive those that a caller need not give.

An array is then just its address and extents, with strides if it is not contiguous.
"""

from dataclasses import dataclass

from .._model.manifest import Argument, Parameter, Place, Type
from .text import Scope, letters
from .types import Types, declare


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


def type_at(types: list[Type], place: Place) -> Type:
    for index in place:
        type = types[index]
        type = type["item"] if type["kind"] == "optional" else type
        types = type.get("items", [])
    return type


def name_at(arguments: list[Argument], place: Place) -> str:
    return "_".join([letters(arguments[place[0]]["name"]), *map(str, place[1:])])


def slots(
    layout: list[Parameter], arguments: list[Argument], types: list[Type], spell: Types
) -> list[Slot]:
    scope = Scope()
    names = []
    for each in layout:
        place, part, axis = each["place"], each["part"], each.get("axis", "")
        suffix = {"value": "", "data": "", "zero": "_unused"}.get(part, f"_{part}")
        names.append(scope.claim(f"{name_at(arguments, place)}{suffix}{axis}"))

    named = list(zip(layout, names, strict=True))

    def slot(parameter: Parameter, name: str) -> Slot:
        place, part, axis = parameter["place"], parameter["part"], parameter.get("axis")
        type = type_at(types, place)
        match part:
            case "value":
                return Slot(spell.passed(type), name, None)
            case "real" | "imag":
                return Slot("float" if parameter["size"] == 4 else "double", name, None)
            case "present":
                return Slot("cubinet_bool", name, None)
            case "zero":
                return Slot("void *", name, "0")
            case "data":
                return Slot(spell.pointer(type["item"], type.get("written", True)), name, None)
        extents = [n for p, n in named if p["place"] == place and p["part"] == "extent"]
        itemsize = f"(long long)sizeof({spell.stored(type['item'])})"
        if part == "count":
            return Slot("long long", name, " * ".join(extents) or "1")
        if part == "itemsize":
            return Slot("long long", name, itemsize)
        if part == "stride" and axis is not None and type["layout"] != "A":
            inner = extents[axis + 1 :] if type["layout"] == "C" else extents[:axis]
            return Slot("long long", name, " * ".join([itemsize, *inner]))
        return Slot("long long", name, None)

    return [slot(parameter, name) for parameter, name in named]
