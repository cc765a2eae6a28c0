"""What the author and stored files ask of the optimiser, for one signature."""

import itertools
from dataclasses import dataclass

from .extents import sizes_named
from .manifest import Condition
from .program import Lowered, Spec

Case = list[Condition]  # `equals` conditions that hold together


@dataclass(frozen=True)
class Wishes:
    """It is part of the cache's key, so all that it holds is plain data in a fixed order."""

    fixed: tuple[Condition, ...] = ()  # the numbers in `shapes`, which hold in every launch
    cases: tuple[Case, ...] = ()  # each combination of the values in `specialize`


def wishes_of(spec: Spec, lowered: Lowered) -> Wishes:
    declared, names = spec.declaration, [argument["name"] for argument in spec.arguments]

    def equal(name: str, value: int) -> Case:
        sizes = sizes_named(name, declared, names, lowered.types)
        return [{**size, "value": value} for size in sizes]

    fixed = [
        condition
        for name, axes in declared.shapes.items()
        for axis, size in enumerate(axes)
        if isinstance(size, int)
        for condition in equal(f"{name}.shape[{axis}]", size)
    ]
    choices = ([equal(name, v) for v in values] for name, values in declared.specialize.items())
    cases: list[Case] = []
    for combination in itertools.product(*choices):
        case = _merged([*itertools.chain(*combination)], fixed)
        if case and case not in cases:
            cases.append(case)
    return Wishes(tuple(fixed), tuple(cases))


def _merged(case: Case, fixed: Case) -> Case:
    """Without repeats and what is fixed anyway. Empty if it gives one size two values."""
    sizes: dict[object, Condition] = {}
    for condition in [*fixed, *case]:
        if sizes.setdefault((*condition["place"], condition.get("axis")), condition) != condition:
            return []
    return [condition for condition in sizes.values() if condition not in fixed]
