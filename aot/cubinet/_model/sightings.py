"""The small values that `cubinet run` and `cubinet record` see in the bounds of loops."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .manifest import Condition

LARGEST = 32  # a longer loop gains little from being unrolled in full
MOST = 4  # cases for one signature

Case = list[Condition]  # `equals` conditions that hold together


def case_in(bounds: Sequence[Condition], arguments: Sequence[Any]) -> Case:
    """Those of a signature's `loop_bounds` that are small in this launch, with their values."""
    case: Case = []
    for size in bounds:
        try:
            value: Any = arguments
            for index in size["place"]:
                value = value[index]
            number = operator.index(value.shape[size["axis"]] if "axis" in size else value)
        except (AttributeError, LookupError, TypeError):  # None, or an array with no `shape`
            continue
        if 0 < number <= LARGEST:
            case.append({**size, "value": number})
    return case


def name_of(size: Condition, names: Sequence[str]) -> str | None:
    """Its key in `specialize`. A member of a tuple has none."""
    position, *inner = size["place"]
    extent = f".shape[{size['axis']}]" if "axis" in size else ""
    return None if inner else names[position] + extent


def as_table(launches: Iterable[Mapping[str, int]]) -> dict[str, list[int]]:
    """A `specialize` table with at most `MOST` combinations. Steadier sizes have precedence."""
    values: dict[str, set[int]] = {}
    for launch in launches:
        for key, value in launch.items():
            values.setdefault(key, set()).add(value)
    table, combinations = {}, 1
    for key in sorted(values, key=lambda key: (len(values[key]), key)):
        if (combinations := combinations * len(values[key])) <= MOST:
            table[key] = sorted(values[key])
    return table
