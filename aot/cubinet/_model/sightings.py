"""The small values that `cubinet run` and `cubinet record` see in the bounds of a kernel's loops.

`record --capture` keeps each case beside its capture, in a JSON file of its own that never changes:

    {"format": 1, "capture": "<the capture's sha256>", "sizes": [[[0], 1, 3], [[2], null, 5]]}

Each size is a place, an axis or null for an integer, and a value.
"""

import json
import operator
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._support.cache import digest
from .._support.errors import BuildError
from .manifest import Condition

FORMAT = 1
LARGEST = 32  # a longer loop gains little from being unrolled in full
MOST = 4  # cases for one signature
SUFFIX = ".seen"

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


def write(case: Case, capture: Path, sha256: str) -> None:
    sizes = [[size["place"], size.get("axis"), size["value"]] for size in case]
    text = json.dumps({"format": FORMAT, "capture": sha256, "sizes": sizes}) + "\n"
    draft = capture.with_name(f".{uuid.uuid4().hex}.partial")
    draft.write_text(text, encoding="ascii")
    draft.replace(capture.with_name(f"{capture.stem}-{digest(sizes)[:8]}{SUFFIX}"))


def read(path: Path) -> tuple[str, Case]:
    """The digest of its capture, and the case."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"it has format {document['format']!r}")
        case: Case = []
        for place, axis, value in document["sizes"]:
            case.append({"kind": "equals", "place": [*map(operator.index, place)]})
            if axis is not None:
                case[-1]["axis"] = operator.index(axis)
            case[-1]["value"] = operator.index(value)
        return str(document["capture"]), case
    except (OSError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise BuildError(
            f"cannot read the values that `cubinet record` saw ({error}). "
            "Delete this file: the kernel works without it."
        ) from None
