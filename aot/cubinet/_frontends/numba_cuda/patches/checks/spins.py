"""Mark the loops that only a change in memory can end, such as `while flag[0] == 0: pass`.

A thread makes way in them. The one that it waits for can then run, and their race is found. Such
a loop is *idle* if it changes nothing itself. A launch hangs once no thread does anything else.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba import cuda
from numba.cuda import types
from numba.cuda.core import ir
from numba.cuda.core.analysis import compute_cfg_from_blocks
from numba.cuda.lowering import Lower

from ....._ir.cfg import reachable
from ....._model import checks
from ....._support.patches import replaced
from ..language.statements import called, variables
from .frames import Frames

_IDLE_CALLS = (
    *(bool, int, len, abs, cuda.ldcv, cuda.ldcg, cuda.nanosleep),
    *(cuda.threadfence, cuda.threadfence_block, cuda.threadfence_system),
)


@contextmanager
def marking(frames: Frames) -> Iterator[None]:
    lower_statement, marks_in = Lower.lower_inst, cache(_marks_in)

    def statement(lower: Any, given: Any) -> None:
        for name in marks_in(lower).get(id(given), ()):
            frames.mark(lower.builder, name)
        lower_statement(lower, given)

    with replaced(Lower, "lower_inst", statement):
        yield


def _marks_in(lower: Any) -> dict[int, list[str]]:
    """By the `id` of the statement that they go before."""
    marks: dict[int, list[str]] = {}
    for loop in compute_cfg_from_blocks(lower.blocks).loops().values():
        body = [lower.blocks[label] for label in loop.body]
        ends = [block.terminator for block in body]
        if _advances(body, [end for end in ends if not set(end.get_targets()) <= loop.body]):
            continue
        own = marks.setdefault(id(lower.blocks[loop.header].terminator), [])
        own.append(checks.SPIN)
        statements = (each for block in body for each in block.body[:-1])
        if all(_is_idle(each, lower) for each in statements) and not _advances(body, ends):
            own.append(checks.IDLE)
            for label in loop.exits:
                marks.setdefault(id(lower.blocks[label].body[0]), []).insert(0, checks.BUSY)
    return marks


def _advances(body: list[Any], branches: list[Any]) -> bool:
    """Whether one of them depends on an iterator, or on a variable that is computed from itself."""
    assignments = [each for block in body for each in block.find_insts(ir.assign_types)]
    reads: dict[str, list[str]] = {}
    for each in assignments:
        reads.setdefault(each.target.name, []).extend(read.name for read in variables(each))
    deciding = reachable(reads, (read.name for each in branches for read in variables(each)))
    return any(
        each.value.op == "iternext" or name in reachable(reads, reads[name])
        for each in assignments
        if (name := each.target.name) in deciding and hasattr(each.value, "op")
    )


def _is_idle(statement: Any, lower: Any) -> bool:
    """Whether it changes no more than a variable."""
    if not isinstance(statement, ir.assign_types):
        return isinstance(statement, ir.del_types)
    value: Any = statement.value
    if getattr(value, "op", None) == "inplace_binop":
        return isinstance(lower.typeof(statement.target.name), types.Number | types.Boolean)
    is_call = getattr(value, "op", None) == "call"
    return not is_call or called(value, lower.fndesc.typemap) in _IDLE_CALLS
