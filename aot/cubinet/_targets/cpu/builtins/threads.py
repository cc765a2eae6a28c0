"""Thread indices, barriers and warp operations. The scheduler completes those that wait."""

from .. import abi
from ..abi import Context, Thread, Wait
from .body import I32, I64, POINTER, VOID, Body, Table, Value

builtin = Table()

_LAST_LANE = abi.WARP_SIZE - 1


def _wait(b: Body, wait: Wait, **given: Value) -> tuple[Value, Value]:
    """Suspend the thread. Returns the `result` and `members` that the scheduler leaves it."""
    thread = b.context(Context.THREAD, POINTER)
    for name, value in {"wait": I32(int(wait)), **given}.items():
        wide = b.zext(value, I64) if name == "value" else value
        b.store(wide, b.field(thread, Thread[name.upper()]))
    b.invoke_named(abi.SUSPEND, VOID)
    result = b.load(b.field(thread, Thread.RESULT), typ=I32)
    return result, b.load(b.field(thread, Thread.MEMBERS), typ=I32)


@builtin(r"nvvm\.read\.ptx\.sreg\.(n?tid|n?ctaid)\.([xyz])")
def _index(b: Body, register: str, axis: str) -> Value:
    # The mask changes no value, but shows the optimiser how small it is.
    bound = 2 * abi.MAX_THREADS if register.endswith("tid") else 2**31
    return b.and_(b.context(Context[register.upper()] + 4 * "xyz".index(axis)), I32(bound - 1))


@builtin(r"nvvm\.read\.ptx\.sreg\.warpsize")
def _warp_size(b: Body) -> Value:
    return I32(abi.WARP_SIZE)


@builtin(r"nvvm\.read\.ptx\.sreg\.laneid")
def _lane(b: Body) -> Value:
    return b.and_(b.context(Context.RANK), I32(_LAST_LANE))


@builtin(r"nvvm\.read\.ptx\.sreg\.lanemask_(eq|lt|le|gt|ge)")
def _lane_mask(b: Body, relation: str) -> Value:
    own = b.shl(I32(1), _lane(b))
    below = b.sub(own, I32(1))
    mask = {"eq": own, "lt": below, "ge": below}.get(relation) or b.or_(below, own)
    return b.not_(mask) if relation.startswith("g") else mask


@builtin(r"nvvm\.read\.ptx\.sreg\.dynamic_smem_size")
def _dynamic_shared(b: Body) -> Value:
    return b.context(Context.DYNAMIC_SHARED)


@builtin(r"nvvm\.membar\.(cta|gl|sys)")
def _fence(b: Body, scope: str) -> None:
    # A block stays on one core, so within it only the compiler could reorder.
    b.fence("seq_cst", "singlethread" if scope == "cta" else None)


@builtin(r"nvvm\.barrier0")
def _syncthreads(b: Body) -> None:
    _wait(b, Wait.SYNCTHREADS)


@builtin(r"nvvm\.barrier0\.(popc|and|or)")
def _syncthreads_reduce(b: Body, reduction: str, predicate: Value) -> Value:
    count, members = _wait(b, Wait.COUNT, value=predicate)
    if reduction == "popc":
        return count
    return b.zext(b.icmp_unsigned(">=", count, members if reduction == "and" else I32(1)), I32)


@builtin(r"nvvm\.bar\.warp\.sync")
def _syncwarp(b: Body, mask: Value) -> None:
    _wait(b, Wait.SYNCWARP, mask=mask)


@builtin(r"nvvm\.shfl\.sync\.i32")
def _shuffle_pair(b: Body, *arguments: Value) -> Value:
    return b.pair(*shuffle(b, *arguments))


def shuffle(
    b: Body, mask: Value, mode: Value, value: Value, operand: Value, control: Value
) -> tuple[Value, Value]:
    """Modes 0 to 3 are index, up, down and xor. Returns the value, and whether it was in range."""
    lane, last = _lane(b), I32(_LAST_LANE)
    operand = b.and_(operand, last)
    segment = b.and_(b.lshr(control, I32(8)), last)
    start, inside = b.and_(lane, segment), b.xor(segment, last)
    limit = b.or_(start, b.and_(control, inside))

    source = b.or_(start, b.and_(operand, inside))
    for number, move in enumerate((b.sub, b.add, b.xor), 1):
        source = b.select(b.icmp_signed("==", mode, I32(number)), move(lane, operand), source)
    valid = b.select(
        b.icmp_signed("==", mode, I32(1)),
        b.icmp_signed(">=", source, limit),
        b.icmp_signed("<=", source, limit),
    )
    source = b.select(valid, source, lane)
    return _wait(b, Wait.SHUFFLE, mask=mask, value=value, argument=source)[0], valid


@builtin(r"nvvm\.vote\.sync")
def _vote(b: Body, mask: Value, mode: Value, predicate: Value) -> Value:
    """Modes 0 to 3 are all, any, equal and ballot."""
    ballot, members = _wait(b, Wait.VOTE, mask=mask, value=predicate)
    every, some = b.icmp_unsigned("==", ballot, members), b.icmp_unsigned("!=", ballot, I32(0))
    answer = b.select(b.icmp_signed("==", mode, I32(1)), some, b.or_(every, b.not_(some)))
    return b.pair(ballot, b.select(b.icmp_signed("==", mode, I32(0)), every, answer))


@builtin(r"nvvm\.match\.(any|all)\.sync\.i(?:32|64)")
def _match(b: Body, kind: str, mask: Value, value: Value) -> Value:
    same, members = _wait(b, Wait.MATCH, mask=mask, value=value)
    if kind == "any":
        return same
    every = b.icmp_unsigned("==", same, members)
    return b.pair(b.select(every, members, I32(0)), every)


@builtin(r"ptx\.activemask")
def _active_mask(b: Body) -> Value:
    return _wait(b, Wait.CONVERGE, argument=b.invoke_named(abi.PLACE, I32))[1]


@builtin(r"ptx\.nanosleep")
def _sleep(b: Body, nanoseconds: Value) -> None:
    # CUDA allows any sleep from none to twice the time asked for.
    _wait(b, Wait.PAUSE)


@builtin(r"cudaCGGetIntrinsicHandle")
def _grid_handle(b: Body, scope: Value) -> Value:
    return I64(1)


@builtin(r"cudaCGSynchronize")
def _grid_sync(b: Body, handle: Value, flags: Value) -> Value:
    _wait(b, Wait.GRID)
    return I32(0)
