"""Records whose fields lie at any address, and arrays that start where their items need.

A GPU faults on a misaligned access. Numba refuses a misaligned field of one record, but not the
same field of an array of records, and aligns a local or shared array of records to one byte.
"""

from typing import Any

import numpy as np
from numba.cuda import cache_hints, cudaimpl, types
from numba.cuda.core import ir
from numba.cuda.datamodel import default_manager, models
from numba.cuda.lowering import Lower
from numba.cuda.target import CUDATargetContext

from .refusals import refusal
from .statements import called, is_atomic

_WIDEST = 16

# The item types of the misaligned fields that the kernel has made arrays of.
_misaligned: set[Any] = set()


class _PackedArray(types.NestedArray):  # type: ignore[misc]
    """An array inside a record, at an address that is not a multiple of its items' size."""

    def __init__(self, dtype: Any, shape: tuple[int, ...]) -> None:
        super().__init__(dtype, shape)
        self.aligned = False
        self.name = f"unaligned nestedarray({dtype}, {shape})"


def install() -> None:
    field_type, make_array, lower = types.Record.typeof, cudaimpl._generic_array, Lower.lower_inst

    def typeof(record: Any, name: str) -> Any:
        kind = field_type(record, name)
        if _is_aligned(record, name):
            return kind
        if isinstance(kind, types.NestedArray):
            return _PackedArray(_packed(kind.dtype), kind.shape)
        return _packed(kind)

    def aligned_array(*args: Any, dtype: Any, alignment: int | None, **others: Any) -> Any:
        if isinstance(dtype, types.Record):
            alignment = max(alignment or 1, alignment_of(dtype))
        return make_array(*args, dtype=dtype, alignment=alignment, **others)

    def check_and_lower(lowerer: Any, statement: Any) -> None:
        if isinstance(statement, ir.assign_types):
            _check(statement.value, lowerer.fndesc.typemap)
        lower(lowerer, statement)

    CUDATargetContext.strict_alignment = False  # Numba then goes through them byte by byte
    default_manager.register(_PackedArray, models.NestedArrayModel)
    types.Record.typeof = typeof
    cudaimpl._generic_array = aligned_array
    Lower.lower_inst = check_and_lower


def alignment_of(kind: Any) -> int:
    """What the widest number in a type needs."""
    if isinstance(kind, types.Record):
        return max((alignment_of(field.type) for field in kind.fields.values()), default=1)
    if isinstance(kind, types.NestedArray):
        return alignment_of(kind.dtype)
    if isinstance(kind, types.NPDatetime | types.NPTimedelta):
        return 8
    if isinstance(kind, types.UnicodeCharSeq):
        return 4
    bits = getattr(getattr(kind, "underlying_float", kind), "bitwidth", 8)
    return min(int(bits) // 8, _WIDEST)


def _is_aligned(record: Any, name: str) -> bool:
    """Whether a field is aligned in every record of an array."""
    field = record.fields[name]
    need = alignment_of(field.type)
    return field.offset % need == 0 and record.size % need == 0 and record not in _misaligned


def _packed(kind: Any) -> Any:
    if not isinstance(kind, types.Record):
        return kind
    fields = [(name, field._asdict()) for name, field in kind.fields.items()]
    packed = types.Record(fields, kind.size, aligned=False)
    _misaligned.add(packed)
    return packed


def _check(value: Any, typemap: Any) -> None:
    """Note a misaligned field, and refuse it to what cannot go byte by byte."""
    operation = getattr(value, "op", None)
    if operation in ("getattr", "static_getitem"):
        holder = typemap[value.value.name]
        record = holder.dtype if isinstance(holder, types.Array) else holder
        name = value.attr if operation == "getattr" else value.index
        if isinstance(record, types.Record) and isinstance(name, str) and name in record.fields:
            kind = record.typeof(name)
            nested = isinstance(kind, types.NestedArray)
            if (nested or record is not holder) and not _is_aligned(record, name):
                _misaligned.add(kind.dtype if nested else kind)
    function = called(value, typemap)
    hinted = getattr(function, "__module__", None) == cache_hints.__name__
    if (hinted or is_atomic(function) or function is np.nditer) and value.args:
        array = typemap[value.args[0].name]
        if isinstance(array, types.Array) and not array.aligned and array.dtype in _misaligned:
            raise refusal(
                "this needs an aligned array, but is given a misaligned field of a packed record. "
                "Make the dtype with np.dtype([...], align=True).",
                value.loc,
            )
