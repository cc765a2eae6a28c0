"""The integer functions of libdevice."""

from typing import Any

from llvmlite import ir

from .body import F64, I1, I32, I64, Body, Table, Value

builtin = Table()


@builtin(r"ptx\.cvt\.u16\.u32")
def _low_half(b: Body, value: Value) -> Value:
    return b.trunc(value, b.result_type)


def to_integer(b: Body, value: Value, kind: Any, signed: bool) -> Value:
    """Round toward zero and saturate. NaN gives 0, or only the top bit if either side has 64."""
    name = f"llvm.fpto{'s' if signed else 'u'}i.sat.{kind}.{value.type.intrinsic_name}"
    result = b.invoke_named(name, kind, value)
    if value.type != F64 and kind != I64:
        return result
    return b.select(b.fcmp_unordered("uno", value, value), kind(1 << kind.width - 1), result)


@builtin(r"__nv_(?:ll)?abs")
def _abs(b: Body, value: Value) -> Value:
    return b.intrinsic("abs", value, I1(0))


@builtin(r"__nv_(u?)(?:ll)?(min|max)")
def _extreme(b: Body, unsigned: str, which: str, left: Value, right: Value) -> Value:
    return b.intrinsic((unsigned or "s") + which, left, right)


@builtin(r"__nv_brev(?:ll)?")
def _reverse(b: Body, value: Value) -> Value:
    return b.intrinsic("bitreverse", value)


@builtin(r"__nv_popc(?:ll)?")
def _count_ones(b: Body, value: Value) -> Value:
    return b.resize(b.intrinsic("ctpop", value), I32)


@builtin(r"__nv_clz(?:ll)?")
def _leading_zeros(b: Body, value: Value) -> Value:
    return b.resize(b.intrinsic("ctlz", value, I1(0)), I32)


@builtin(r"__nv_ffs(?:ll)?")
def _first_one(b: Body, value: Value) -> Value:
    position = b.add(b.resize(b.intrinsic("cttz", value, I1(0)), I32), I32(1))
    return b.select(b.icmp_unsigned("==", value, value.type(0)), I32(0), position)


@builtin(r"__nv_(u?)(r?)hadd")
def _average(b: Body, unsigned: str, round_up: str, left: Value, right: Value) -> Value:
    total = b.add(*(b.resize(value, I64, not unsigned) for value in (left, right)))
    return b.trunc(b.ashr(b.add(total, I64(len(round_up))), I64(1)), I32)


@builtin(r"__nv_(u?)mul24")
def _multiply_24(b: Body, unsigned: str, left: Value, right: Value) -> Value:
    low = (b.trunc(value, ir.IntType(24)) for value in (left, right))
    return b.mul(*(b.resize(value, I32, not unsigned) for value in low))


@builtin(r"__nv_(u?)mul(?:64)?hi")
def _multiply_high(b: Body, unsigned: str, left: Value, right: Value) -> Value:
    wide = ir.IntType(2 * left.type.width)
    product = b.mul(*(b.resize(value, wide, not unsigned) for value in (left, right)))
    return b.trunc(b.lshr(product, wide(left.type.width)), left.type)


@builtin(r"__nv_(u?)sad")
def _add_distance(b: Body, unsigned: str, left: Value, right: Value, total: Value) -> Value:
    high, low = (_extreme(b, unsigned, which, left, right) for which in ("max", "min"))
    return b.add(b.sub(high, low), total)


@builtin(r"__nv_byte_perm")
def _permute(b: Body, low: Value, high: Value, selector: Value) -> Value:
    source, result = join(b, high, low), I32(0)
    for position in range(4):
        chosen = b.zext(b.and_(b.lshr(selector, I32(4 * position)), I32(7)), I64)
        byte = b.and_(b.trunc(b.lshr(source, b.mul(chosen, I64(8))), I32), I32(0xFF))
        result = b.or_(result, b.shl(byte, I32(8 * position)))
    return result


def join(b: Body, high: Value, low: Value) -> Value:
    return b.or_(b.shl(b.zext(high, I64), I64(32)), b.zext(low, I64))
