"""A kernel's arguments, each with the parameters of the entry that it fills."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .._ir.module import Function, Value
from .._model.manifest import Condition, Parameter, Place, Type


@dataclass(frozen=True)
class Argument:
    """An argument or a member of a tuple. An optional counts as what it holds."""

    place: Place
    type: Type
    parameters: list[tuple[str, Value]]  # each after the part of the argument that it gets

    def parts(self, part: str) -> list[Value]:
        return [parameter for which, parameter in self.parameters if which == part]

    @property
    def is_array(self) -> bool:
        return self.type["kind"] == "array"

    @property
    def data(self) -> str:
        return self.parts("data")[0].name

    @property
    def sizes(self) -> list[Value]:
        """The parameters that the `small` condition bounds."""
        return self.parts("count") + self.parts("extent") + self.parts("value")

    def size(self, equals: Condition) -> Value:
        """The parameter that an `equals` condition is about."""
        return self.parts("extent")[equals["axis"]] if "axis" in equals else self.parts("value")[0]

    def condition(
        self, kind: Literal["disjoint", "small", "aligned", "contiguous", "crowded"]
    ) -> Condition:
        return {"kind": kind, "place": self.place}


def arguments_of(entry: Function, types: list[Type], parameters: list[Parameter]) -> list[Argument]:
    named = list(zip(parameters, entry.parameters, strict=True))
    return [
        Argument(place, leaf, [(p["part"], value) for p, value in named if p["place"] == place])
        for place, leaf in _leaves([], types)
    ]


def _leaves(outer: Place, types: list[Type]) -> Iterator[tuple[Place, Type]]:
    for position, kind in enumerate(types):
        leaf = kind["item"] if kind["kind"] == "optional" else kind
        if leaf["kind"] == "tuple":
            yield from _leaves([*outer, position], leaf["items"])
        else:
            yield [*outer, position], leaf
