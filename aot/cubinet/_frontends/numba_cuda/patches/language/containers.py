"""Let a kernel read the lists, sets and dictionaries that it captures or spells out.

What is computed from them and constants alone is computed now. A list or set that is still needed
becomes a constant array, or a tuple if it holds more than numbers.
"""

import contextlib
import enum
import operator
from typing import Any

import numpy as np
from numba.cuda import types
from numba.cuda.core import ir, ir_utils, untyped_passes

from .evaluation import Evaluator, UnknownError
from .overloads import overload_first
from .refusals import refusal
from .statements import NAMED, assignments, drop_unused, rewrite_after, variables

_LONGEST_TUPLE = 1000  # Numba's limit


def install() -> None:
    rewrite_after(untyped_passes.RewriteSemanticConstants, _replace_containers)
    overload_first(bool, _truth)
    overload_first(operator.not_, _falsity)


def _truth(items: Any) -> Any:
    """That of a list, for the constant array that it has become. Numba's would end the thread."""

    def truth(items: Any) -> Any:
        return bool(items.flat[0]) if items.size == 1 else items.size > 0

    return truth if isinstance(items, types.Array) and not items.mutable else None


def _falsity(items: Any) -> Any:
    known = isinstance(items, types.BaseTuple) or _truth(items)
    return (lambda items: not bool(items)) if known else None


def _replace_containers(state: Any) -> None:
    """Look into captured lists, sets, dictionaries and objects now, or make arrays of them."""
    evaluator, found = Evaluator(state.func_ir, shapes=False), []
    foreign: set[str] = set()
    for _, statement in assignments(state.func_ir):
        node, name = statement.value, statement.target.name
        operation = getattr(node, "op", None)
        if operation in ("build_list", "build_set") and not state.targetctx.enable_nrt:
            statement.value = _written_out(node, evaluator)
            evaluator.definitions[name] = [
                statement.value if each is node else each for each in evaluator.definitions[name]
            ]
            node = statement.value
        tainted = any(each.name in foreign for each in variables(node))
        if isinstance(node, NAMED):
            value = node.value
        elif tainted or operation == "getattr":
            try:
                value = evaluator.value(statement.target)
            except UnknownError:
                continue
        else:
            continue
        if _is_foreign(value):
            foreign.add(name)
        if tainted or name in foreign:
            found.append((statement, value))
    if not found:
        return
    for statement, value in found:
        label = getattr(statement.value, "__dict__", {}).get("name", "constant")
        statement.value = ir.Global(label, value, statement.loc)
    dropped = {*map(id, drop_unused(state.func_ir, {each.target.name for each, _ in found}))}
    for statement, value in found:
        if id(statement.value) not in dropped:
            if callable(value):
                raise refusal(
                    "a kernel can call the methods of a captured list or dictionary only with "
                    "constants, and never to change it. Use an array, and loop over that.",
                    statement.loc,
                )
            statement.value.value = _typable(value)
    state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
    state.func_ir._consts._cache.clear()


def _written_out(display: Any, evaluator: Evaluator) -> Any:
    """`[a, b]` or `{a, b}` as a constant, or else as a tuple. Neither can be changed."""
    if not display.items:  # it is there to be filled, as by a comprehension
        return display
    with contextlib.suppress(UnknownError):
        items = [*map(evaluator.value, display.items)]
        if _numbers(items) is not None:
            return ir.Global("list", items if display.op == "build_list" else {*items}, display.loc)
    return (
        ir.Expr.build_tuple(display.items, display.loc) if display.op == "build_list" else display
    )


def _is_foreign(value: Any) -> bool:
    """Whether it is data that a kernel cannot hold as it is."""
    if isinstance(value, tuple):
        return len(value) > _LONGEST_TUPLE or any(map(_is_foreign, value))
    if type(value) in (list, set, frozenset, dict, range):  # a subclass could not be frozen
        return True
    if isinstance(getattr(value, "__self__", None), list | dict):
        return True
    return isinstance(value, type({}.keys()) | type({}.values()) | type({}.items()))


def _typable(value: Any) -> Any:
    if not _is_foreign(value) or isinstance(value, dict) or callable(value):
        return value
    if not value:
        return np.zeros(0, np.int64)  # Numba cannot loop over an empty tuple
    if len(value) == 1 and _numbers(list(value)) is not None and not np.any(list(value)):
        return tuple(value)  # as an array, `[0]` would be false
    short_tuple = isinstance(value, tuple) and len(value) <= _LONGEST_TUPLE
    if not short_tuple and (array := _numbers(list(value))) is not None:
        return array
    return getattr(type(value), "_make", tuple)(map(_typable, value))


def _numbers(items: list[Any]) -> Any:
    """An array that holds exactly these numbers, or these rows of them, or None."""
    rows = [items]
    while rows and all(type(row) in (list, tuple) for row in rows):
        rows = [each for row in rows for each in row]
    plain = (bool, int, float, complex, np.number, np.bool_)
    if not rows or not all(isinstance(n, plain) and not isinstance(n, enum.Enum) for n in rows):
        return None
    whole = all(isinstance(each, int | np.integer) for each in rows)
    with contextlib.suppress(ValueError, OverflowError):  # rows of several lengths
        array = np.array(items)
        if whole and array.dtype.kind == "f":
            array = np.array(items, np.uint64)
        mixed_rows = array.ndim > 1 and array.dtype.kind in "fc" and any(map(_is_int, rows))
        if array.dtype.kind != "O" and not (mixed_rows and isinstance(items[0], tuple)):
            return array
    return None


def _is_int(value: Any) -> bool:
    return isinstance(value, int | np.integer)
