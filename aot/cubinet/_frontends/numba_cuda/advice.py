"""What only the author can fix, found while Numba lowers the kernel and all that it calls."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.core import ir, ir_utils

from ..._model.program import Advice
from ..._support.paths import Locations

_NUMBA = (Path(numba.__file__).parent, Path(cuda.__file__).parent)
_DOUBLE = (types.float64, types.complex128)
_SINGLE = (types.float32, types.complex64)
_LINES_LISTED = 8
_OPERATIONS = ("binop", "inplace_binop", "call")

_PROMOTION = (
    "{name} computes in float64 here, though its arrays are float32, and most GPUs are far slower "
    "at that. A bare 0.5, an int64 or a float64 argument does it: write float32(0.5). If it is "
    "meant, say so with a float64(...) cast in the function."
)
_SILENT = (
    "{name} has a raise or assert here that nobody will see: without debug=True it only stops "
    "the thread, and the launch succeeds."
)
_SILENT_IN_FUNCTION = (
    "{name} has a raise or assert here that nobody will see: an exported device function "
    "returns zero instead."
)

Line = tuple[str, int]


class Findings:
    def __init__(self) -> None:
        self._promotions: set[tuple[Any, Line]] = set()  # each with its function
        self._deliberate: set[Any] = set()  # functions that cast to float64
        self._raises: set[Line] = set()

    def note(self, lower: Any, statement: Any) -> None:
        if isinstance(statement, ir.staticraise_types + ir.dynamicraise_types):
            self._raises.add((statement.loc.filename, statement.loc.line))
        elif isinstance(statement, ir.assign_types):
            function = lower.func_ir.func_id.func
            if _casts_to_double(lower, statement.value):
                self._deliberate.add(function)
            elif _computes_double(lower, statement):
                self._promotions.add((function, (statement.loc.filename, statement.loc.line)))

    def advice(
        self,
        name: str,
        arguments: tuple[Any, ...],
        locations: Locations,
        *,
        debug: bool,
        device: bool,
    ) -> list[Advice]:
        lines = {line for function, line in self._promotions if function not in self._deliberate}
        notes = [(_PROMOTION, lines)] if _is_float32(arguments) else []
        if device or not debug:
            notes.append((_SILENT_IN_FUNCTION if device else _SILENT, self._raises))
        return [
            advice
            for message, places in notes
            for advice in _by_file(message.format(name=name), places, locations)
        ]


def _by_file(message: str, places: set[Line], locations: Locations) -> Iterator[Advice]:
    """One note for a file, at the first of its lines: one float64 spreads to all that follow."""
    for file in sorted({file for file, _ in places if _is_authors(file)}, key=locations.portable):
        first, *others = sorted(line for where, line in places if where == file)
        listed = ", ".join(map(str, others[:_LINES_LISTED]))
        more = f" and {len(others) - _LINES_LISTED} more" if others[_LINES_LISTED:] else ""
        also = f" Also on line{'s' if others[1:] else ''} {listed}{more}." if others else ""
        yield Advice(message + also, locations.portable(file), first)


def _is_authors(file: str) -> bool:
    return not file.startswith("<") and not any(map(Path(file).is_relative_to, _NUMBA))


def _is_float32(arguments: tuple[Any, ...]) -> bool:
    """Whether all floating-point arrays are of single precision. Integers may be indices."""
    elements = set(_elements(arguments))
    return any(kind in elements for kind in _SINGLE) and not any(
        kind in elements for kind in _DOUBLE
    )


def _elements(kinds: Any) -> Iterator[Any]:
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _elements(kind)
        elif isinstance(kind, types.Optional):
            yield from _elements([kind.type])
        elif isinstance(kind, types.Array):
            yield kind.dtype


def _casts_to_double(lower: Any, value: Any) -> bool:
    callee = lower.typeof(value.func.name) if _is_operation(value) and value.op == "call" else None
    return isinstance(callee, types.NumberClass) and callee.instance_type in _DOUBLE


def _computes_double(lower: Any, assignment: Any) -> bool:
    value = assignment.value
    signature = lower.fndesc.calltypes.get(value) if _is_operation(value) else None
    if signature is None or signature.return_type not in _DOUBLE:
        return False
    # A cast computes nothing, and a device function answers for its own lines.
    callee = lower.typeof(value.func.name) if value.op == "call" else None
    if isinstance(callee, types.NumberClass | types.Dispatcher):
        return False
    return not _is_constant(lower, value)


def _is_operation(value: Any) -> bool:
    return isinstance(value, ir.expr_types) and value.op in _OPERATIONS


def _is_constant(lower: Any, value: Any) -> bool:
    """Such as `2 * math.pi`, which the compiler works out."""
    pending, seen = [value], set[str]()
    while pending:
        value = pending.pop()
        if isinstance(value, ir.const_types + ir.global_types + ir.freevar_types):
            continue
        if not (_is_operation(value) or getattr(value, "op", None) in ("getattr", "unary")):
            return False
        if value.op == "getattr" and value.attr in ("x", "y", "z", "laneid"):  # a thread's position
            return False
        if value.op == "call" and not _is_mathematics(lower.typeof(value.func.name)):
            return False
        names = {variable.name for variable in value.list_vars()} - seen
        seen |= names
        pending += (ir_utils.guard(ir_utils.get_definition, lower.func_ir, name) for name in names)
    return True


def _is_mathematics(callee: Any) -> bool:
    """Whether its result follows from its arguments, which that of `cuda.grid(1)` does not."""
    function = getattr(callee, "typing_key", None)
    return (
        isinstance(callee, types.NumberClass)
        or isinstance(function, np.ufunc)
        or getattr(function, "__module__", None) in ("builtins", "math", "cmath")
    )
