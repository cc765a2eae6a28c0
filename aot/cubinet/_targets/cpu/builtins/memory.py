"""Atomics, cache hints, printing, and the helpers that Numba links in for arrays."""

from .body import I32, POINTER, VOID, Body, Table, Value

builtin = Table()


@builtin(r"nvvm\.atomic\.load\.(add|inc|dec)\.f?\d+\.p0\w*")
def _atomic(b: Body, operation: str, address: Value, value: Value) -> Value:
    name = "fadd" if operation == "add" else f"u{operation}_wrap"
    return b.atomic_rmw(name, address, value, "monotonic")


@builtin(r"ptx\.atom\.cas\.b16")
def _swap(b: Body, address: Value, expected: Value, value: Value) -> Value:
    return b.extract_value(b.cmpxchg(address, expected, value, "monotonic"), 0)


# A load with a cache hint is how kernels poll, so none may be optimised away.
@builtin(r"ptx\.load\..*")
def _load(b: Body, address: Value) -> Value:
    kind = b.result_type
    size = int(kind.intrinsic_name[1:]) // 8
    return b.load_atomic(address, "monotonic", size, typ=kind)


@builtin(r"ptx\.store\..*")
def _store(b: Body, address: Value, value: Value) -> None:
    b.store(value, address)


@builtin(r"ptx\.brkpt")
def _breakpoint(b: Body) -> None:
    """There is no CUDA debugger to stop in."""


@builtin(r"vprintf")
def _print(b: Body, *arguments: Value) -> Value:
    return b.runtime("vprintf", I32, *arguments)


@builtin(r"numba_attempt_nocopy_reshape")
def _reshape(b: Body, *arguments: Value) -> Value:
    return b.runtime("reshape", I32, *arguments)


@builtin(r"NRT_Allocate(?:_External)?|malloc")
def _malloc(b: Body, size: Value) -> Value:
    return b.runtime("malloc", POINTER, size)


@builtin(r"NRT_Free|free")
def _free(b: Body, memory: Value) -> None:
    b.runtime("free", VOID, memory)


@builtin(r"NRT_MemInfo_alloc_aligned")
def _allocate(b: Body, size: Value, alignment: Value) -> Value:
    return b.runtime("allocate", POINTER, size, alignment)


@builtin(r"NRT_MemInfo_data_fast")
def _data_of(b: Body, owner: Value) -> Value:
    return b.runtime("data_of", POINTER, owner)


@builtin(r"NRT_(incref|decref)")
def _count(b: Body, change: str, owner: Value) -> None:
    # Arrays that came as arguments have no owner, which the optimiser can often see.
    with b.if_then(b.icmp_unsigned("!=", owner, POINTER(None))):
        b.runtime("retain" if change == "incref" else "release", VOID, owner)
