"""What the author and stored files ask of the optimiser, for one signature."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired

from .._support.errors import BuildError
from .architectures import Architecture
from .extents import equalities
from .manifest import Condition, Mapping
from .program import Lowered, Spec
from .sightings import MOST, Case

# For tests. With "1", every rewrite that is legal is made, and runs on launches of any size.
FORCE_VARIABLE = "_CUBINET_FORCE_REWRITES"
LEAST_FILL = 128  # real threads for each multiprocessor; no smaller launch is ever remapped


class Wanted(Mapping):
    """A mapping that tuning has chosen."""

    fill: NotRequired[int]  # the least asked threads for each multiprocessor


def is_forced() -> bool:
    return os.environ.get(FORCE_VARIABLE) == "1"


@dataclass(frozen=True)
class Wishes:
    """It is part of the cache's key, so all that it holds is plain data in a fixed order."""

    fixed: tuple[Condition, ...] = ()  # the numbers in `shapes`, which hold in every launch
    cases: tuple[Case, ...] = ()  # each combination of the values in `specialize`
    seen: tuple[Case, ...] = ()  # small values in launches that `run` or `record` watched
    forced: bool = False  # make each legal rewrite, whatever it costs, for `cpu` too
    on_gpu: bool = True  # the build has an architecture that a GPU can launch
    # For each of these architectures, the mappings to build in place of the model's choice, in the
    # order in which to try them. None asks for all candidates, with no conditions on the launch.
    mappings: tuple[tuple[str, tuple[Wanted, ...] | None], ...] = ()
    keeping: tuple[str, ...] = ()  # those of them on which the model's choice still follows


def wishes_of(spec: Spec, lowered: Lowered, architectures: Sequence[Architecture]) -> Wishes:
    declared, names = spec.declaration, [argument["name"] for argument in spec.arguments]

    def equal(name: str, value: int) -> Case:
        try:
            return equalities(name, value, declared, names, lowered.types)
        except BuildError:  # it is meant for another signature
            return []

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
    seen = () if declared.specialize else tuple(lowered.seen[:MOST])
    on_gpu = any(each.kind in ("sm", "compute") for each in architectures)
    return Wishes(tuple(fixed), tuple(cases), seen=seen, forced=is_forced(), on_gpu=on_gpu)


def _merged(case: Case, fixed: Case) -> Case:
    """Without repeats and what is fixed anyway. Empty if it gives one size two values."""
    sizes: dict[object, Condition] = {}
    for condition in [*fixed, *case]:
        if sizes.setdefault((*condition["place"], condition.get("axis")), condition) != condition:
            return []
    return [condition for condition in sizes.values() if condition not in fixed]
