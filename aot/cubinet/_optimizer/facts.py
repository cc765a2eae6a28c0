"""What a pass may rely on."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from .._ir.module import Function, Module, Value, derived
from .._model.manifest import Condition
from .arguments import Argument

Key = tuple[str, str]  # a function's name, and the name of a value in it


@dataclass(frozen=True)
class Proofs:
    """What holds of i64 and i1 values whenever they are computed. In dead code, everything does."""

    non_negative: frozenset[Key] = frozenset()  # for an i1: true
    fitting: frozenset[Key] = frozenset()  # the sign extension of its own low half
    remainder: Module = field(default_factory=Module)  # the prover's optimised copy of the code
    doubts: dict[Key, list[str]] = field(default_factory=dict)  # tests of a sign left in that copy

    def not_negative(self, function: Function, value: Value) -> bool:
        if value.integer is not None:
            return 0 <= value.integer < 2**63
        return (function.name, value.name) in self.non_negative

    def fits(self, function: Function, value: Value) -> bool:
        if value.integer is not None:
            return -(2**31) <= value.integer < 2**31
        return (function.name, value.name) in self.fitting


@dataclass(frozen=True)
class Facts:
    """These name values. So a pass that keeps a name keeps its meaning, and they stay true."""

    entry: str  # the name of the entry function
    arguments: Sequence[Argument] = ()
    conditions: Sequence[Condition] = ()  # what the launcher checks before it runs this variant
    proofs: Proofs = field(default_factory=Proofs)
    wide: frozenset[Key] = frozenset()  # values that are better left in 64 bits, even if they fit
    exported: bool = False  # the entry is a device function, which a linker may inline
    sliced: Sequence[Argument] = ()  # arrays in C order whose strides only serve to find elements

    @property
    def small(self) -> bool:
        """Whether the grid and all arrays are small, so that any offset fits 32 bits."""
        needed: list[Condition] = [a.condition("small") for a in self.arguments if a.is_array]
        return all(each in self.conditions for each in [*needed, {"kind": "small_grid"}])

    @property
    def constants(self) -> dict[Value, int]:
        """The parameters whose values the conditions give."""
        known = {each.size(equals): equals["value"] for each, equals in self.meeting("equals")}
        for array, _ in self.meeting("equals"):
            if array.is_array and all(extent in known for extent in array.parts("extent")):
                count = math.prod(known[extent] for extent in array.parts("extent"))
                known |= dict.fromkeys(array.parts("count") if count < 2**63 else (), count)
        return known

    def sizes_among(self, names: Container[str]) -> list[Condition]:
        """The extents and integer arguments with these names, as `equals` with no value."""
        found: list[Condition] = []
        for argument in self.arguments:
            sizes: list[Condition] = [{"kind": "equals", "place": argument.place}]
            if argument.type["kind"] not in ("int", "uint"):
                axes = range(len(argument.parts("extent")))
                sizes = [{**sizes[0], "axis": axis} for axis in axes]
            for size in sizes:
                name = argument.size(size).name
                if name in names or derived(name, "whole") in names:  # see `passes/sizes.py`
                    found.append(size)
        return found

    def meeting(self, kind: str) -> list[tuple[Argument, Condition]]:
        """The arguments that have a condition of this kind, each with it."""
        return [
            (argument, condition)
            for condition in self.conditions
            for argument in self.arguments
            if condition["kind"] == kind and condition.get("place") == argument.place
        ]
