"""Find the exceptions that end a thread in silence: the author's own, and those in Numba's code.

Numba checks for much that cannot happen, such as a step of 0 in `range(n)`. So each check of its
own is labelled in the IR, and reported only if the prover cannot rule it out.
"""

import operator
from typing import Any, NamedTuple

from llvmlite import ir as llvm
from numba import cuda
from numba.cuda import types
from numba.cuda.core import ir, ir_utils

from ...._ir.cfg import reachable
from ...._model.manifest import Parameter, Type
from ...._model.program import Program
from ...._optimizer import labels_reached
from .places import Place, is_authors, place_of

Kernel = tuple[list[Type], list[Parameter]] | None  # its arguments; None for a device function

_LABEL = "cubinet:raise."
_FALSE = llvm.IntType(1)(0)

_OWN = "has a raise or assert here that nobody will see: {outcome}."
_NUMBAS = (
    "can raise {error} here, inside Numba's own code, and nobody will see it: {outcome}. "
    "Rule it out with an if before this line."
)
_IN_KERNEL = "without debug=True it only stops the thread, and the launch succeeds"
_IN_FUNCTION = "an exported device function returns zero instead"


class _Check(NamedTuple):
    place: Place
    error: str


class Raises:
    def __init__(self) -> None:
        self._own: set[Place] = set()
        self._checks: list[_Check] = []  # in the order of their labels
        # These go by the name of a function in the IR.
        self._current: dict[str, tuple[Any, Any]] = {}  # its lowerer and its latest statement
        self._errors: dict[str, list[str]] = {}  # what one of Numba's functions raises itself
        self._callees: dict[str, list[str]] = {}

    def note_statement(self, lower: Any, statement: Any) -> None:
        self._current[lower.builder.function.name] = lower, statement

    def note_raise(self, builder: Any, kind: Any, arguments: Any) -> None:
        """`builder` is about to leave its function with this exception."""
        if not (current := self._current.get(builder.function.name)):
            return
        lower, statement = current
        if _is_plain_range(lower, statement):
            return
        message = f"({arguments[0]!r})" if arguments and isinstance(arguments[0], str) else ""
        error = getattr(kind, "__name__", "an exception") + message
        if not is_authors(statement.loc.filename):
            self._errors.setdefault(builder.function.name, []).append(error)
        if isinstance(statement, ir.staticraise_types + ir.dynamicraise_types):
            self._own.add(place_of(lower, statement))
        else:
            self._label(builder, error)

    def note_call(self, builder: Any, callee: str) -> None:
        """`builder` is about to pass on whatever `callee` has raised."""
        name = builder.function.name
        if name in self._current and not is_authors(self._current[name][1].loc.filename):
            self._callees.setdefault(name, []).append(callee)
        functions = reachable(self._callees, [callee])
        if errors := {error for each in functions for error in self._errors.get(each, ())}:
            self._label(builder, " or ".join(sorted(errors)[:2]))

    def unseen(self, program: Program, kernel: Kernel) -> dict[str, set[Place]]:
        """Each warning's text, with its places."""
        outcome = _IN_KERNEL if kernel else _IN_FUNCTION
        found = {_OWN.format(outcome=outcome): self._own}
        for number in labels_reached(program, _LABEL, kernel) if self._checks else ():
            place, error = self._checks[int(number)]
            found.setdefault(_NUMBAS.format(error=error, outcome=outcome), set()).add(place)
        return found

    def _label(self, builder: Any, error: str) -> None:
        lower, statement = self._current.get(builder.function.name, (None, None))
        if statement and is_authors(statement.loc.filename):
            builder.or_(_FALSE, _FALSE, f"{_LABEL}{len(self._checks)}")
            self._checks.append(_Check(place_of(lower, statement), error))


def _is_plain_range(lower: Any, statement: Any) -> bool:
    """Whether it starts one of the usual loops, for which the prover need not run."""
    value: Any = getattr(statement, "value", None)
    if getattr(value, "op", None) != "getiter":
        return False
    call = _definition(lower, value.value)
    return (
        _callee(lower, call) is range
        and not call.vararg
        and all(_is_never_zero(lower, step) for step in call.args[2:])
    )


def _is_never_zero(lower: Any, variable: Any) -> bool:
    kind, value = lower.typeof(variable.name), _definition(lower, variable)
    if isinstance(kind, types.IntegerLiteral):
        return bool(kind.literal_value)
    operation = getattr(value, "op", None)
    if operation == "binop" and value.fn is operator.mul:
        return _is_extent(lower, value.lhs) and _is_extent(lower, value.rhs)
    if operation == "static_getitem":
        value = _definition(lower, value.value)
        value = _definition(lower, value.value) if _is(value, "exhaust_iter") else value
    return _callee(lower, value) is cuda.gridsize or _is_extent(lower, variable)


def _is_extent(lower: Any, variable: Any) -> bool:
    """Such as `cuda.blockDim.x`."""
    axis = _definition(lower, variable)
    whole = _definition(lower, axis.value) if _is(axis, "getattr") else None
    return _is(whole, "getattr") and getattr(whole, "attr", "") in ("blockDim", "gridDim")


def _is(value: Any, operation: str) -> bool:
    return getattr(value, "op", None) == operation


def _definition(lower: Any, variable: Any) -> Any:
    return ir_utils.guard(ir_utils.get_definition, lower.func_ir, variable)


def _callee(lower: Any, value: Any) -> Any:
    return (
        getattr(lower.typeof(value.func.name), "typing_key", None) if _is(value, "call") else None
    )
