"""A variant's conditions and mapping in plain words, for `info()` and `cubinet inspect`."""

from collections.abc import Sequence
from typing import Any

_CONDITIONS = {
    "disjoint": "{} overlaps no other argument",
    "small": "{} is small enough for 32-bit indices",
    "aligned": "{} is aligned to {bytes} bytes",
    "contiguous": "{} is C-contiguous",
    "equals": "{} is {value}",
    "multiple": "{} is a multiple of {value}",
    "long": "{} is long enough to be taken {value} elements at a time",
    "busy": "the launch has at least {value} threads for each multiprocessor",
    "crowded": "the launch has at least {value} threads for each element of {}",
    "small_grid": "the grid is small enough for 32-bit indices",
    "mapped": "its own blocks can cover the threads that were asked for",
    "fills": "the launch has at least {value} threads for each multiprocessor, and no short axis",
    "warp_shape": "the block that was asked for is no better than its own",
}


def condition_in_words(condition: Any, names: Sequence[str]) -> str:
    """`names` are those of the kernel's arguments."""
    return _sentence(condition, _subject(condition, names))


def conditions_in_words(conditions: Sequence[Any], names: Sequence[str]) -> list[str]:
    """With one clause for all the arguments of which the same is asked."""
    groups: dict[str, tuple[Any, list[str]]] = {}
    for condition in conditions:
        _, subjects = groups.setdefault(_sentence(condition, ""), (condition, []))
        subjects.append(_subject(condition, names))
    return [
        _sentence(condition, f"each of {', '.join(others)} and {last}" if others else last)
        for condition, (*others, last) in groups.values()
    ]


def mapping_in_words(mapping: Any) -> str:
    """It completes "This variant ...". Axes are those of the launch that was asked for."""
    block, work = (
        dict(zip(mapping["axes"], mapping[key], strict=True)) for key in ("block", "work")
    )
    rank = max((axis + 1 for axis in block if block[axis] > 1), default=1)
    sizes = " x ".join(str(block[axis]) for axis in range(rank))
    parts = [f"runs blocks of {sizes} with their warps along {'xyz'[mapping['axes'][0]]}"]
    if joined := [f"{work[axis]} along {'xyz'[axis]}" for axis in range(3) if work[axis] > 1]:
        parts.append(f"joins threads in one, {' by '.join(joined)}")
    if mapping.get("wide"):
        parts.append("merges their loads and stores into wide ones")
    return ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def variant_in_words(variant: Any) -> str:
    """What sets it apart from the general variant. It completes "This variant ..."."""
    words, parts = variant["name"].split("_"), []
    if words == ["general"]:
        return "assumes nothing, and takes every launch that no other variant does"
    if any(condition["kind"] == "equals" for condition in variant["conditions"]):
        parts.append("has known sizes compiled in")
    if "mapping" in variant:
        parts.append(mapping_in_words(variant["mapping"]))
    if "wide" in words:
        parts.append("moves 16 bytes at once along a thread's own row")
    if "combined" in words:
        parts.append("combines a warp's atomics on one address")
    return "; ".join(parts) or "has simpler indices, loads and stores, as its conditions allow"


def _subject(condition: Any, names: Sequence[str]) -> str:
    if "place" not in condition:
        return ""
    argument, *members = condition["place"]
    extent = f".shape[{condition['axis']}]" if "axis" in condition else ""
    return f"{names[argument]}{''.join(f'[{member}]' for member in members)}{extent}"


def _sentence(condition: Any, subject: str) -> str:
    if condition["kind"] not in _CONDITIONS:
        return f"{condition['kind']} {subject}".rstrip()
    return _CONDITIONS[condition["kind"]].format(subject, **condition)
