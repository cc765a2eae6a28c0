"""float16 and bfloat16: their constants, their conversions, and what they unify to.

Both are 16-bit integers in the IR, so Numba's code for all floats does not serve them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.cuda import cache_hints, types
from numba.cuda.descriptor import cuda_target
from numba.cuda.typeconv import Conversion
from numba.cuda.types import bfloat16, float16, float32

from .tables import NARROW_FLOATS, Case, cast_through, lower, lower_cast, retype, unchanged

_I16, _I32 = ir.IntType(16), ir.IntType(32)


def install() -> None:
    constants = [(_constant, (kind,)) for kind in NARROW_FLOATS]
    cuda_target.target_context._insert_get_constant_defn(constants)
    lower_cast(bfloat16, float32, _widen_bfloat16)
    # Numba rounds a float16 to the nearest integer, and has no code that works for 8 bits.
    cast_through(float16, float32, types.Integer)
    for target in (*sorted(types.integer_domain, key=str), types.boolean, float16, types.Complex):
        cast_through(bfloat16, float32, target)
    for kind in NARROW_FLOATS:
        lower(bool, kind, code=_truth)
        cast_through(types.int8, types.int32, kind)
        cast_through(types.uint8, types.int32, kind)
    cast_through(types.IntegerLiteral, types.float64, bfloat16)  # Numba keeps the wrong half
    retype(float, _float_case)
    _unify_bfloat16()
    _convert_bfloat16()
    _admit_bfloat16()


def _constant(context: Any, builder: Any, kind: Any, value: Any) -> ir.Constant:
    with np.errstate(over="ignore"):
        if kind == float16:
            return _I16(int(np.float16(value).view(np.uint16)))
        bits = int(np.float32(value).view(np.uint32))
    return _I16(bits + 0x7FFF + (bits >> 16 & 1) >> 16)  # to nearest, ties to even


def _widen_bfloat16(context: Any, builder: Any, given: Any, wanted: Any, bits: Any) -> Any:
    return builder.bitcast(builder.shl(builder.zext(bits, _I32), _I32(16)), ir.FloatType())


def _truth(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.and_(args[0], _I16(0x7FFF)), _I16(0))


def _float_case(args: Any) -> Case:
    """`float(h)` is written to leave 16 bits behind, and Numba's would keep them."""
    return (float32(float32), unchanged) if len(args) == 1 and args[0] in NARROW_FLOATS else None


def _unify_bfloat16() -> None:
    """Numba's rule calls itself for ever. With another number, a bfloat16 counts as a float32."""
    numbas = types.Number.unify

    def unify(first: Any, context: Any, second: Any) -> Any:
        if bfloat16 not in (first, second):
            return numbas(first, context, second)
        other = types.unliteral(second if first == bfloat16 else first)
        return numbas(float32, context, other) if isinstance(other, types.Number) else None

    types.Number.unify = type(bfloat16).unify = unify


def _convert_bfloat16() -> None:
    """Let it be stored in an array of bools or complex numbers, and a bool in an array of it."""
    kind = type(bfloat16)
    to, from_ = kind.can_convert_to, kind.can_convert_from
    targets = dict.fromkeys(types.complex_domain, Conversion.safe)
    targets[types.boolean] = Conversion.unsafe
    kind.can_convert_to = lambda self, context, other: (
        targets.get(other) or to(self, context, other)
    )
    kind.can_convert_from = lambda self, context, other: (
        Conversion.safe if isinstance(other, types.Boolean) else from_(self, context, other)
    )


def _admit_bfloat16() -> None:
    """It is no `Float` to Numba, so whatever asks for one leaves it out."""
    types.number_domain |= {bfloat16}  # what shared and local arrays may hold
    type(bfloat16).cast_python_value = lambda _, value: np.float32(value)  # as for a sum's 0
    parts = {"real": lambda context, builder, kind, bits, name: bits, "imag": lambda *_: _I16(0)}
    attributes = [(code, name, (bfloat16,)) for name, code in parts.items()]
    cuda_target.target_context._insert_getattr_defn(attributes)
    lower("complex.conjugate", bfloat16, code=unchanged)
    numbas = cache_hints._validate_bitwidth

    def validate(instruction: str, array: Any) -> None:
        if array.dtype != bfloat16:
            numbas(instruction, array)

    cache_hints._validate_bitwidth = validate
