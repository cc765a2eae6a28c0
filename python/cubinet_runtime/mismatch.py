"""Explain a call that suits no compiled signature, and give the line that would add one."""

import json
from enum import Enum
from typing import Any

from . import elements
from .kernel import Kernel
from .refusals import abridged, name_of_place

# What native/match.c says of an argument: a list for a tuple, else the object, its element type
# (None if it has none), its rank (-1 unless it is an array) and its layout.
Given = list["Given"] | tuple[object, int | None, int, str]
Fault = tuple[list[int], bool]  # a place, and whether only its value is wrong

_NUMBERS = {"bool", "int", "uint", "float", "bfloat", "complex", "datetime", "timedelta", "enum"}
_SPELLINGS = {"datetime64": "NPDatetime", "timedelta64": "NPTimedelta"}


def no_signature(kernel: Kernel, given: list[Given], faults: list[list[Fault]]) -> Exception:
    signatures = kernel._entry["signatures"]

    def distance(index: int) -> tuple[int, int, int]:
        types = signatures[index]["types"]
        wrong = [_type_at(types, place) for place, overflow in faults[index] if not overflow]
        return sum(each["kind"] not in _NUMBERS for each in wrong), len(wrong), len(faults[index])

    closest = min(range(len(signatures)), key=distance)
    # With no fault, an argument's own comparison changed its answer between two passes.
    place, overflow = min(faults[closest], key=lambda fault: fault[1], default=([0], False))
    argument: Any = given
    for index in place:
        argument = argument[index]

    subject = f"{kernel.__name__}(): argument '{name_of_place(kernel, place)}' is"
    wanted = _type_at(signatures[closest]["types"], place)
    if overflow:
        return OverflowError(
            f"{subject} {abridged(argument[0])}, which does not fit {wanted['name']}."
        )
    lines = [
        f"{subject} {_shown(argument)}, but no compiled signature takes that.",
        f"  given:    {_shown(given)}",
        "  compiled: " + "\n            ".join(kernel.signatures),
    ]
    if wanted.get("layout") in ("C", "F") and _only_layout_differs(argument, wanted):
        lines.append(f"  Nothing is copied silently: make the array {wanted['layout']}-contiguous.")
    return TypeError("\n".join(lines + _line_to_add(kernel, given)))


def _type_at(types: list[Any], place: list[int]) -> Any:
    for index in place:
        found = types[index]
        found = found["item"] if found["kind"] == "optional" else found
        types = found.get("items", [])
    return found


def _only_layout_differs(argument: Given, wanted: dict[str, Any]) -> bool:
    expected = (elements.from_manifest(wanted["item"]), wanted["ndim"])
    return isinstance(argument, tuple) and argument[1:3] == expected


def _axes(rank: int, layout: str) -> str:
    axes = [":"] * rank
    if rank and layout != "A":
        axes[-1 if layout == "C" else 0] = "::1"
    return f"[{', '.join(axes) or '()'}]"


def _shown(given: Given) -> str:
    if isinstance(given, list):
        return f"({', '.join(map(_shown, given))}{',' * (len(given) == 1)})"
    value, element, rank, layout = given
    if element is None or rank < 0:
        return "None" if value is None else type(value).__name__
    return elements.name_of(element) + _axes(rank, layout)


def _spelled(given: Given) -> str | None:
    """The type that Numba's JIT would give the argument, as a signature's text spells it."""
    if isinstance(given, list):
        members = _all_spelled(given)
        if members and len(set(members)) == 1:
            return f"UniTuple({members[0]}, {len(members)})"
        return None if members is None else f"Tuple(({', '.join(members)}))"
    value, element, rank, layout = given
    if element is None or isinstance(value, Enum):
        return "none" if value is None else None
    name = elements.name_of(element)
    kind, _, unit = name.removesuffix("]").partition("[")
    if kind in _SPELLINGS:
        name = f"{_SPELLINGS[kind]}({unit!r})"
    elif element < 0 or element >> 16 or not name.isidentifier():
        return None
    name = "boolean" if name == "bool" else name
    if rank == 0:
        return f"Array({name}, 0, 'C')"
    return name + _axes(rank, layout) if rank > 0 else name


def _all_spelled(given: list[Given]) -> list[str] | None:
    spelled = [text for text in map(_spelled, given) if text is not None]
    return spelled if len(spelled) == len(given) else None


def _line_to_add(kernel: Kernel, given: list[Given]) -> list[str]:
    types = _all_spelled(given)
    if types is None:
        return []
    signature = f"({', '.join(types)}{',' * (len(types) == 1)})"
    entry = kernel._entry
    if entry["origin"] is None:
        return [
            f"  To compile it, add this signature to {entry['name']} at "
            f"{entry['file']}:{entry['line']}, and rebuild:",
            f"    {json.dumps(signature)},",
        ]
    module = json.dumps(kernel._module.bundle.index["module"], ensure_ascii=False)
    return [
        f"  To compile it, add this line to the `signatures` of {entry['name']} under "
        f"[tool.cubinet.modules.{module}.kernels] in pyproject.toml, and rebuild:",
        f"    {json.dumps(signature)},",
    ]
