"""Explain a call that suits no compiled signature, and give the line that would add one."""

import json
import re
from enum import Enum
from typing import Any

from .. import elements
from ..interfaces import name_of_place
from ..kernel import Kernel
from ..manifest import Type
from .refusals import abridged, with_reason

# What binding/mismatch.c says of an argument: the object; its element type, or a tuple's members,
# or None; its rank, which is -1 unless it is an array; and its layout.
Given = tuple[Any, "int | list[Given] | None", int, str]
Fault = tuple[list[int], bool]  # a place, and whether only its value is wrong

_LONG_TUPLE = 32  # members that a message lists
_NUMBERS = {"bool", "int", "uint", "float", "bfloat", "complex", "datetime", "timedelta", "enum"}
_SPELLINGS = {
    "datetime64": "NPDatetime",
    "timedelta64": "NPTimedelta",
    "bytes": "CharSeq",
    "text": "UnicodeCharSeq",
}
_NUMBA_NUMBERS = r"u?int(8|16|32|64)|float(16|32|64)|bfloat16|complex(64|128)"


def no_signature(kernel: Kernel, given: list[Given], faults: list[list[Fault]]) -> Exception:
    signatures = kernel._entry["signatures"]

    def distance(index: int) -> tuple[int, int, int]:
        types = signatures[index]["types"]
        wrong = [_type_at(types, place) for place, overflow in faults[index] if not overflow]
        return sum(each["kind"] not in _NUMBERS for each in wrong), len(wrong), len(faults[index])

    closest = min(range(len(signatures)), key=distance)
    # With no fault, an argument's own comparison changed its answer between two passes.
    place, overflow = min(faults[closest], key=lambda fault: fault[1], default=([0], False))
    everything: Given = (None, given, -1, "")
    argument: Any = everything
    for index in place:
        argument = argument[1][index]

    subject = f"{kernel.__name__}(): argument '{name_of_place(kernel, place)}' is"
    wanted = _type_at(signatures[closest]["types"], place)
    if overflow:
        text = f"{subject} {abridged(argument[0])}, which does not fit {wanted['name']}."
        return with_reason(OverflowError(text), "out_of_range")
    lines = [
        f"{subject} {_shown(argument)}, but no compiled signature takes that.",
        f"  given:    {_shown(everything)}",
        "  compiled: " + "\n            ".join(kernel.signatures),
    ]
    if wanted.get("layout") in ("C", "F") and _only_layout_differs(argument, wanted):
        lines.append(f"  Nothing is copied silently: make the array {wanted['layout']}-contiguous.")
    lines += _line_to_add(kernel, _suggested(given, signatures[closest]["types"], faults[closest]))
    return with_reason(TypeError("\n".join(lines)), "no_signature")


def _type_at(types: list[Type], place: list[int]) -> Type:
    for index in place:
        found = types[index]
        found = found["item"] if found["kind"] == "optional" else found
        types = found.get("items", [])
    return found


def _only_layout_differs(argument: Given, wanted: Type) -> bool:
    expected = (elements.from_manifest(wanted["item"]), wanted["ndim"])
    return argument[1:3] == expected


def _axes(rank: int, layout: str) -> str:
    axes = [":"] * rank
    if rank and layout != "A":
        axes[-1 if layout == "C" else 0] = "::1"
    return f"[{', '.join(axes) or '()'}]"


def _shown(given: Given) -> str:
    value, element, rank, layout = given
    if isinstance(element, list):
        members = list(map(_shown, element))
        if value is not None and len(members) > _LONG_TUPLE:
            members[_LONG_TUPLE:] = [f"and {len(members) - _LONG_TUPLE} more"]
        return f"({', '.join(members)}{',' * (len(element) == 1)})"
    if element is None or rank < 0:
        return "None" if value is None else type(value).__name__
    return elements.name_of(element) + _axes(rank, layout)


def _spelled(given: Given) -> str | None:
    """The type that Numba's JIT would give the argument, as a signature's text spells it."""
    value, element, rank, layout = given
    if isinstance(element, list):
        members = _all_spelled(element)
        if members is None:
            return None
        if hasattr(value, "_fields"):
            return f"{type(value).__name__}({', '.join(members)})"
        if len(set(members)) == 1:
            return f"UniTuple({members[0]}, {len(members)})"
        return f"Tuple([{', '.join(members)}])"
    if element is None:
        return "none" if value is None else None

    is_record = bool(getattr(getattr(value, "dtype", None), "names", None))
    name = _spelled_dtype(value.dtype) if is_record else _spelled_element(element)
    if name and isinstance(value, Enum):
        kind = "IntEnumMember" if isinstance(value, int) else "EnumMember"
        return f"{kind}({type(value).__name__}, {name})"
    if name is None or rank < 0 or (rank == 0 and is_record):
        return name
    return name + _axes(rank, layout) if rank else f"Array({name}, 0, 'C')"


def _spelled_element(element: int) -> str | None:
    name = elements.name_of(element)
    if found := re.fullmatch(r"(datetime64|timedelta64)\[?(\w*)]?|(bytes|text)\((\d+)\)", name):
        time, unit, string, length = found.groups()
        return f"{_SPELLINGS[time or string]}({length or repr(unit)})"
    if name == "bool":
        return "boolean"
    return name if re.fullmatch(_NUMBA_NUMBERS, name) else None


def _spelled_dtype(dtype: Any) -> str | None:
    if dtype.shape:
        item = _spelled_dtype(dtype.base)
        return item and f"NestedArray({item}, {dtype.shape})"
    if dtype.names is None:
        return _spelled_element(elements.from_dtype(dtype)[0])
    fields = []
    for name in dtype.names:
        member, offset = dtype.fields[name][:2]
        if (type_ := _spelled_dtype(member)) is None:
            return None
        fields.append(f"({name!r}, {{'type': {type_}, 'offset': {offset}}})")
    return f"Record([{', '.join(fields)}], {dtype.itemsize}, {dtype.isalignedstruct})"


def _all_spelled(given: list[Given]) -> list[str] | None:
    spelled = [text for text in map(_spelled, given) if text is not None]
    return spelled if len(spelled) == len(given) else None


def _suggested(given: list[Given], nearest: list[Type], faults: list[Fault]) -> list[str] | None:
    """The given types, but the nearest signature's for what it takes of scalars and outputs.

    A Python float would otherwise turn a kernel of float32 into one of float64.
    """
    wrong = {place[0] for place, _ in faults}
    # An output that was left out changes its dtype along with the inputs that had the same.
    changed = {
        _spelled_element(elements.from_manifest(wanted["item"])): _spelled_element(each[1])
        for each, wanted in zip(given, nearest, strict=True)
        if wanted["kind"] == "array" and each[2] >= 0 and isinstance(each[1], int)
    }
    types = []
    for at, (each, wanted) in enumerate(zip(given, nearest, strict=True)):
        text = _spelled(each)
        if at not in wrong and wanted["kind"] == "array" and each[0] is None:
            item = wanted["item"]["name"]
            text = wanted["name"].replace(item, changed.get(item) or item, 1)
        elif at not in wrong and _holds_only_numbers(wanted):
            text = wanted["name"]
        if text is None:
            return None
        types.append(text)
    return types


def _holds_only_numbers(type_: Type) -> bool:
    if type_["kind"] == "tuple":
        return all(map(_holds_only_numbers, type_["items"]))
    if type_["kind"] == "optional":
        return _holds_only_numbers(type_["item"])
    return type_["kind"] in _NUMBERS


def _line_to_add(kernel: Kernel, types: list[str] | None) -> list[str]:
    if types is None:
        return []
    signature = f"({', '.join(types)}{',' * (len(types) == 1)})"
    entry = kernel._entry
    if entry["origin"] is None:
        where = f"this signature to {entry['name']} at {entry['file']}:{entry['line']}"
    else:
        module = json.dumps(kernel._module.bundle.index["module"], ensure_ascii=False)
        where = (
            f"this line to the `signatures` of {entry['name']} under "
            f"[tool.cubinet.modules.{module}.kernels] in pyproject.toml"
        )
    line = json.dumps(signature, ensure_ascii=False)
    return [f"  To compile it, add {where}, and rebuild:", f"    {line},"]
