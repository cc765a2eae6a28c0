"""Mark each instruction that may touch an array or call a function, and each exception."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir as llvm
from numba import cuda
from numba.cuda import types
from numba.cuda.core import callconv, ir

from ....._model import checks
from ....._model.checks import Use
from ....._support.patches import replaced
from ..language.statements import SETS_ITEM, called, is_atomic
from .frames import I32, Flow, Frames

_HARMLESS = (checks.PREFIX, "llvm.dbg.", "llvm.nvvm.read.", "__nv_")
_POLLS = ("ld.global.cv.", "ld.global.cg.")
_ATOMICS = ("atom.", "llvm.nvvm.atomic.", "___numba_atomic_")


@contextmanager
def marking(frames: Frames, raises_are_seen: bool) -> Iterator[None]:
    insert, convention = llvm.IRBuilder._insert, callconv.MinimalCallConv
    throw = convention.return_user_exc

    def mark_and_insert(builder: Any, instruction: Any) -> None:
        if (use := _use_of(instruction, builder, frames)) is not None:
            polls = use == Use.POLLS or _callee(*frames.current(builder)) in (cuda.ldcv, cuda.ldcg)
            meant = ["polls"] if polls else []
            frames.mark(builder, checks.AT, I32(int(use)), meant=meant)
        insert(builder, instruction)

    def mark_and_throw(
        own: Any, builder: Any, exc: Any, exc_args: Any = None, *a: Any, **k: Any
    ) -> None:
        if not raises_are_seen:
            errors = frames.source["errors"]
            name = getattr(exc, "__name__", "an exception")
            errors.append(f"{name}({', '.join(map(repr, exc_args))})" if exc_args else name)
            frames.mark(builder, checks.RAISE, I32(len(errors) - 1))
        throw(own, builder, exc, exc_args, *a, **k)

    with (
        replaced(llvm.IRBuilder, "_insert", mark_and_insert),
        replaced(convention, "return_user_exc", mark_and_throw),
    ):
        yield


def _use_of(instruction: Any, builder: Any, frames: Frames) -> Use | None:
    """None for an instruction that needs no mark."""
    opcode = instruction.opname.split()[0]
    if opcode == "call":
        callee = getattr(instruction.callee, "asm", None) or instruction.callee.name
        if callee.startswith(_HARMLESS):
            return None
        if not callee.startswith(_ATOMICS):
            return Use.POLLS if callee.startswith(_POLLS) else Use.PLAIN
    elif opcode in ("load", "store"):
        if _is_private(instruction.operands[-1]):
            return None
    elif opcode not in ("atomicrmw", "cmpxchg"):
        return None
    lower, statement = frames.current(builder)
    value: Any = getattr(statement, "value", None)
    if is_atomic(function := _callee(lower, statement)):  # some begin with a load
        exchanges = function is cuda.atomic.exch
        return Use.EXCHANGES if exchanges else _fate(statement.target.name, frames.flow(lower))
    if opcode not in ("load", "store") or "atomic" in instruction.opname:
        return Use.FETCHES
    if opcode == "store" and _moves(statement, frames, lower):
        return Use.MOVES
    counts = getattr(value, "op", None) == "iternext" and _counts(lower.typeof(value.value.name))
    return None if counts else Use.PLAIN


def _callee(lower: Any, statement: Any) -> Any:
    return lower and called(getattr(statement, "value", None), lower.fndesc.typemap)


def _is_private(address: Any) -> bool:
    """Whether it is a variable or the function's result. An array's address comes from a load."""
    while isinstance(address, llvm.GEPInstr | llvm.CastInstr):
        address = address.operands[0]
    return isinstance(address, llvm.AllocaInstr) or getattr(address, "name", "") == ".ret"


def _moves(statement: Any, frames: Frames, lower: Any) -> bool:
    """Whether it is `a[i] = a[j]`, perhaps by way of a variable."""
    if not isinstance(statement, SETS_ITEM):
        return False
    values = frames.flow(lower).values
    value: Any = values.get(statement.value.name)
    value = values.get(value.name) if isinstance(value, ir.var_types) else value
    is_item = getattr(value, "op", None) in ("getitem", "static_getitem")
    return is_item and value.value.name == statement.target.name


def _counts(iterator: Any) -> bool:
    """Whether all that it loads and stores is its own counter, which it holds by address."""
    if isinstance(iterator, types.EnumerateType):
        return _counts(iterator.source_type)
    if isinstance(iterator, types.ZipType):
        return all(map(_counts, iterator.source_types))
    return isinstance(iterator, types.RangeIteratorType | types.UniTupleIter)


def _fate(result: str, flow: Flow) -> Use:
    """What becomes of the value that an atomic returns."""
    seen, pending = {result}, [result]
    while pending:
        for reader in flow.readers.get(pending.pop(), ()):
            if not isinstance(reader, ir.assign_types) or reader.target.name in seen:
                continue
            operation = getattr(reader.value, "op", None)
            if operation == "binop" and reader.value.fn in (operator.eq, operator.ne):
                return Use.DRAWS
            if operation not in ("getitem", "static_getitem"):
                seen.add(reader.target.name)
                pending.append(reader.target.name)
    return Use.FETCHES if result in flow.readers else Use.UPDATES
