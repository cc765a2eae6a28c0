"""Describe Numba's types in the manifest's terms."""

import enum
from typing import Any

import numpy as np
from numba.cuda import types

from ..._model.manifest import Constant, Field, Type
from ..._support.errors import BuildError


def spell(kind: Any) -> str:
    """The type as a signature string would have it."""
    if isinstance(kind, types.NestedArray):
        return f"NestedArray({spell(kind.dtype)}, {tuple(kind.shape)})"
    if isinstance(kind, types.Array):
        if kind.ndim == 0 or not kind.mutable:
            readonly = "" if kind.mutable else ", readonly=True"
            return f"Array({spell(kind.dtype)}, {kind.ndim}, {kind.layout!r}{readonly})"
        axes = [":"] * kind.ndim
        if kind.layout != "A":
            axes[-1 if kind.layout == "C" else 0] = "::1"
        return f"{spell(kind.dtype)}[{', '.join(axes)}]"
    if isinstance(kind, types.Record):
        fields = ", ".join(
            f"({name!r}, {{'type': {spell(field.type)}, 'offset': {field.offset}}})"
            for name, field in _by_offset(kind)
        )
        return f"Record([{fields}], {kind.size}, {kind.aligned})"
    if isinstance(kind, types.BaseNamedTuple):
        return f"{kind.instance_class.__name__}({', '.join(map(spell, kind))})"
    if isinstance(kind, types.UniTuple):
        return f"UniTuple({spell(kind.dtype)}, {kind.count})"
    if isinstance(kind, types.BaseTuple):
        return f"Tuple([{', '.join(map(spell, kind))}])"
    if isinstance(kind, types.EnumMember):
        return f"{type(kind).__name__}({kind.instance_class.__name__}, {spell(kind.dtype)})"
    if isinstance(kind, types.NPDatetime | types.NPTimedelta):
        return f"{type(kind).__name__}({kind.unit!r})"
    if isinstance(kind, types.CharSeq | types.UnicodeCharSeq):
        return f"{type(kind).__name__}({kind.count})"
    if isinstance(kind, types.Optional):
        return f"Optional({spell(kind.type)})"
    if isinstance(kind, types.CPointer):
        return f"CPointer({spell(kind.dtype)})"
    named = {types.boolean: "boolean", types.voidptr: "voidptr", types.bfloat16: "bfloat16"}
    return named.get(kind, str(kind))


def describe(kind: Any) -> Type:
    """Arrays, pointers and records count as written until the analysis says otherwise."""
    name = spell(kind)
    if isinstance(kind, types.Literal):
        raise BuildError(
            f"{name} would ignore the value that a launch gives. Use {kind.literal_type}, or "
            "give the parameter a default value and leave it out of the signature."
        )
    if isinstance(kind, types.Array):
        return {
            "kind": "array",
            "name": name,
            "item": _stored(kind.dtype),
            "ndim": kind.ndim,
            "layout": kind.layout,
            "written": True,
        }
    if isinstance(kind, types.BaseTuple):
        return {"kind": "tuple", "name": name, "items": [describe(item) for item in kind]}
    if isinstance(kind, types.EnumMember):
        members = kind.instance_class.__members__
        return {
            "kind": "enum",
            "name": kind.instance_class.__name__,
            "item": describe(kind.dtype),
            "members": {key: constant(member.value) for key, member in members.items()},
        }
    if isinstance(kind, types.Optional):
        return {"kind": "optional", "name": name, "item": describe(kind.type)}
    if isinstance(kind, types.CPointer):
        return {"kind": "pointer", "name": name, "item": _stored(kind.dtype), "written": True}
    if kind == types.voidptr:
        return {"kind": "pointer", "name": name, "written": True}
    if isinstance(kind, types.Omitted):
        return {"kind": "omitted", "name": "omitted", "value": constant(kind.value)}
    if isinstance(kind, types.NoneType):
        return {"kind": "none", "name": name}
    described = _stored(kind)
    if described["kind"] in ("bytes", "text"):
        raise BuildError(f"a kernel can take an array of {name}, but not one alone.")
    return {**described, "written": True} if described["kind"] == "record" else described


def constant(value: Any) -> Constant:
    if isinstance(value, enum.Enum):
        return constant(value.value)
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
        return constant(value.item())
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, complex):
        return {"complex": [repr(value.real), repr(value.imag)]}
    if isinstance(value, tuple):
        return [constant(item) for item in value]
    raise BuildError(
        f"the value {value!r} cannot be stored in a wheel. A default value or enum member "
        "may be a number, a bool, None, or a tuple of these."
    )


def _stored(kind: Any) -> Type:
    """A type that lies in memory."""

    def sized(label: Any, size: int, alignment: int | None = None) -> Type:
        return {"kind": label, "name": spell(kind), "size": size, "alignment": alignment or size}

    if isinstance(kind, types.Boolean):
        return sized("bool", 1)
    if isinstance(kind, types.Integer):
        return sized("int" if kind.signed else "uint", kind.bitwidth // 8)
    if kind == types.bfloat16:
        return sized("bfloat", 2)
    if isinstance(kind, types.Float):
        return sized("float", kind.bitwidth // 8)
    if isinstance(kind, types.Complex):
        return sized("complex", kind.bitwidth // 8, kind.bitwidth // 16)
    if isinstance(kind, types.NPDatetime | types.NPTimedelta):
        label = "datetime" if isinstance(kind, types.NPDatetime) else "timedelta"
        return {**sized(label, 8), "unit": kind.unit}
    if isinstance(kind, types.CharSeq):
        return sized("bytes", kind.count, 1)
    if isinstance(kind, types.UnicodeCharSeq):
        return sized("text", 4 * kind.count, 4)
    if isinstance(kind, types.Record):
        fields = [_field(name, field) for name, field in _by_offset(kind)]
        alignment = max((field["type"]["alignment"] for field in fields), default=1)
        # Numba reads the fields of a packed record byte by byte.
        return {**sized("record", kind.size, alignment if kind.aligned else 1), "fields": fields}
    raise BuildError(f"the launcher cannot pass a value of type {kind}.")


def _by_offset(record: Any) -> list[tuple[str, Any]]:
    return sorted(record.fields.items(), key=lambda item: item[1].offset)


def _field(name: str, field: Any) -> Field:
    nested = isinstance(field.type, types.NestedArray)
    return {
        "name": name,
        "offset": field.offset,
        "type": _stored(field.type.dtype if nested else field.type),
        "shape": list(field.type.shape) if nested else [],
    }
