"""A kernel's arguments, each with the parameters of the entry that it fills."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .._model.manifest import Condition, Parameter, Place, Type
from .code import Function


@dataclass(frozen=True)
class Argument:
    """An argument or a member of a tuple. An optional counts as what it holds."""

    place: Place
    type: Type
    parameters: list[tuple[str, tuple[str, str]]]  # the part, then its IR type and name

    def parts(self, part: str) -> list[tuple[str, str]]:
        return [parameter for which, parameter in self.parameters if which == part]

    @property
    def data(self) -> str:
        return self.parts("data")[0][1]

    @property
    def sizes(self) -> list[tuple[str, str]]:
        """The parameters that the `small` condition bounds."""
        return self.parts("count") + self.parts("extent") + self.parts("value")

    def condition(self, kind: Literal["disjoint", "small", "aligned", "contiguous"]) -> Condition:
        return {"kind": kind, "place": self.place}


def arguments_of(entry: Function, types: list[Type], parameters: list[Parameter]) -> list[Argument]:
    named = list(zip(parameters, entry.parameters, strict=True))
    return [
        Argument(place, leaf, [(p["part"], name) for p, name in named if p["place"] == place])
        for place, leaf in _leaves([], types)
    ]


def _leaves(outer: Place, types: list[Type]) -> Iterator[tuple[Place, Type]]:
    for position, kind in enumerate(types):
        leaf = kind["item"] if kind["kind"] == "optional" else kind
        if leaf["kind"] == "tuple":
            yield from _leaves([*outer, position], leaf["items"])
        else:
            yield [*outer, position], leaf
