"""Shuffles, predicates and bit operations, for every type of number."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import cuda
from numba.cuda import intrinsics, types
from numba.cuda.core.errors import TypingError
from numba.cuda.descriptor import cuda_target
from numba.cuda.types import int32, int64

from .tables import SCALARS, Case, forwarded, retype

_I32 = ir.IntType(32)


def install() -> None:
    intrinsics.shfl_sync_intrinsic = partial(_shuffle, intrinsics.shfl_sync_intrinsic)
    intrinsics._syncthreads_predicate = partial(_barrier, intrinsics._syncthreads_predicate)
    intrinsics.integer_bit_count.__code__ = _bit_count.__code__  # Numba's tables hold the function
    retype(cuda.selp, _select_case)
    retype(cuda.ffs, _first_bit_case)
    retype(cuda.match_any_sync, partial(_match_case, cuda.match_any_sync, int32))
    matched = types.Tuple((int32, types.boolean))
    retype(cuda.match_all_sync, partial(_match_case, cuda.match_all_sync, matched))


def _shuffle(
    numbas: Any, typing: Any, mask: Any, mode: int, value: Any, lane: Any, clamp: int
) -> tuple[Any, Any]:
    """Numba's takes int32, int64, float32 and float64. Any other number travels as those."""
    kind = types.unliteral(value)
    if not isinstance(kind, SCALARS):
        raise TypingError(f"a shuffle takes one number, not {kind}. Shuffle each part by itself.")

    def move(context: Any, builder: Any, part: Any, mask: Any, bits: Any, lane: Any) -> Any:
        narrow = part == types.boolean or part.bitwidth < 32
        carrier = int32 if narrow else part
        if isinstance(carrier, types.Integer):
            carrier = types.Integer.from_bitwidth(carrier.bitwidth)
        sig, code = numbas(typing, int32, mode, carrier, int32, clamp)
        if narrow:
            moved = code(context, builder, sig, [mask, builder.zext(bits, _I32), lane])
            return builder.trunc(moved, bits.type)
        return code(context, builder, sig, [mask, bits, lane])

    def shuffle(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        mask, number, lane = args
        if not isinstance(kind, types.Complex):
            return move(context, builder, kind, mask, number, lane)
        z, part = context.make_complex(builder, kind, number), kind.underlying_float
        z.real = move(context, builder, part, mask, z.real, lane)
        z.imag = move(context, builder, part, mask, z.imag, lane)
        return z._getvalue()

    return kind(int32, kind, int32), shuffle


def _barrier(numbas: Any, typing: Any, predicate: Any, name: str) -> Case:
    """The predicate counts by its truth. Numba refuses a bool, and keeps 32 bits of an int64."""
    if not isinstance(predicate, SCALARS):
        return None
    _, code = numbas(typing, int32, name)

    def barrier(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return code(context, builder, sig, [builder.zext(args[0], _I32)])

    return int32(types.boolean), barrier


def _bit_count(i: Any) -> Callable[[Any], Any]:
    """Python counts the bits of the absolute value. But an int32 may be a ballot's lane mask."""
    if i == types.int32:
        return lambda i: cuda.popc(i)
    return lambda i: cuda.popc(abs(i))


def _select_case(args: Any) -> Case:
    if len(args) != 3 or not all(isinstance(each, SCALARS) for each in args):
        return None
    kind = cuda_target.typing_context.unify_pairs(*args[1:])
    return kind(types.boolean, kind, kind), lambda _, builder, sig, values: builder.select(*values)


def _first_bit_case(args: Any) -> Case:
    """Numba types `ffs` of a narrow integer, but has no code for it."""
    narrow = (types.boolean, types.int8, types.uint8, types.int16, types.uint16)
    if len(args) == 1 and args[0] in narrow:
        return types.uint32(int32), forwarded(cuda.ffs)
    return None


def _match_case(function: Any, result: Any, args: Any) -> Case:
    """Numba would compare uint64 values as float64, so that neighbours match."""
    if len(args) == 2 and args[1] == types.uint64:
        return result(int32, int64), forwarded(function)
    return None
