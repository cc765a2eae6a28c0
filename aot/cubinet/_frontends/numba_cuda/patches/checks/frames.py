"""Follow which statement Numba is lowering, and describe it for the checker's messages."""

import copy
import inspect
import json
import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType
from typing import Any

from llvmlite import ir as llvm
from numba.cuda.core import inline_closurecall, ir
from numba.cuda.lowering import Lower

from cubinet_runtime.jit.content_toolchain import from_toolchain

from ....._model.checks import HIDDEN, Frame, Source
from ....._support.patches import replaced
from ....._support.paths import Locations
from ... import silencing
from ...advice.places import is_authors
from ..language.statements import NAMED, SETS_ITEM, variables

_INLINED = "_cubinet_inlined"  # of a location: the code that it is in, and where that was called
_PARTS = ("getitem", "static_getitem", "getattr")
I32, I64 = llvm.IntType(32), llvm.IntType(64)


@dataclass(frozen=True)
class Flow:
    """Where the variables of one function come from, and go."""

    values: dict[str, Any]
    readers: dict[str, list[Any]]


class Frames:
    def __init__(self, name: str, kernel: Any, shown: dict[str, str], locations: Locations) -> None:
        """`shown` has other names for some of the kernel's parameters."""
        code = kernel.__code__
        self.source: Source = {
            "kernel": name,
            "arguments": [shown.get(each, each) for each in inspect.signature(kernel).parameters],
            "meant": sorted(silencing.named((code.co_filename, 0, code))),
            "frames": [],
            "errors": [],
        }
        self._kernel = code
        self._shown = shown
        self._locations = locations
        self._numbers: dict[str, int] = {}
        self._open: list[tuple[Any, Any]] = []  # lowerers and statements, since compilations nest
        self._flows: dict[Any, Flow] = {}
        self._renamed: dict[str, str] = {}  # an inlined variable -> its name in the source

    @contextmanager
    def following(self) -> Iterator[None]:
        lower_statement, worker = Lower.lower_inst, inline_closurecall.InlineWorker
        inline, inline_closure = worker.inline_ir, inline_closurecall.inline_closure_call

        def lower(lowerer: Any, statement: Any) -> None:
            self._open.append((lowerer, statement))
            try:
                lower_statement(lowerer, statement)
            finally:
                self._open.pop()

        def function(
            own: Any, caller: Any, block: Any, i: int, callee: Any, *a: Any, **k: Any
        ) -> Any:
            call, result = block.body[i].loc, inline(own, caller, block, i, callee, *a, **k)
            self._note_inlined(callee.func_id.func.__code__, call, *result[1:3])
            return result

        def closure(
            caller: Any, names: Any, block: Any, i: int, callee: Any, *a: Any, **k: Any
        ) -> Any:
            call, result = (
                block.body[i].loc,
                inline_closure(caller, names, block, i, callee, *a, **k),
            )
            self._note_inlined(getattr(callee, "code", None) or callee.__code__, call, *result[:2])
            return result

        with (
            replaced(Lower, "lower_inst", lower),
            replaced(worker, "inline_ir", function),
            replaced(inline_closurecall, "inline_closure_call", closure),
        ):
            yield

    def current(self, builder: Any) -> tuple[Any, Any]:
        """The lowerer and the statement that `builder` works for, or else two None."""
        if self._open and self._open[-1][0].builder.function is builder.function:
            return self._open[-1]
        return None, None

    def flow(self, lower: Any) -> Flow:
        if lower not in self._flows:
            flow = self._flows[lower] = Flow({}, {})
            for statement in (each for block in lower.blocks.values() for each in block.body):
                if isinstance(statement, ir.assign_types):
                    flow.values[statement.target.name] = statement.value
                if not isinstance(statement, ir.del_types):
                    for variable in variables(statement):
                        flow.readers.setdefault(variable.name, []).append(statement)
        return self._flows[lower]

    def mark(self, builder: Any, name: str, *operands: Any, **details: Any) -> None:
        """Call one of `_model.checks` for the current statement. `details` go into its frame."""
        operands = I32(self._number(*self.current(builder), details)), *operands
        function = builder.module.globals.get(name) or llvm.Function(
            builder.module, llvm.FunctionType(llvm.VoidType(), [a.type for a in operands]), name
        )
        builder.call(function, operands)

    def _number(self, lower: Any, statement: Any, details: Any) -> int:
        if statement is None:
            return HIDDEN
        frame: Frame = {"places": [], "meant": []}
        for code, loc in self._chain(lower, statement.loc):
            file, line = code.co_filename, loc.line
            shown = file if file.startswith("<") else self._locations.portable(file)
            frame["places"].append(
                (shown, line, code.co_name, linecache.getline(file, line).strip())
            )
            frame["meant"] += sorted(silencing.named((file, line, code)))
        if not frame["places"] and "shape" not in details:
            return HIDDEN
        frame["meant"] += details.pop("meant", [])
        made = "shape" in details and isinstance(statement, ir.assign_types)
        if name := self._name(lower, statement.target if made else _subject(statement), made):
            frame["array"] = name
        frame |= details
        number = self._numbers.setdefault(json.dumps(frame), len(self._numbers))
        if number == len(self.source["frames"]):
            self.source["frames"].append(frame)
        return number

    def _chain(self, lower: Any, loc: Any) -> Iterator[tuple[CodeType, Any]]:
        """The author's functions that a location is in, from the innermost, each with a line."""
        while inlined := getattr(loc, _INLINED, None):
            code, call = inlined
            if is_authors(code.co_filename) or code.co_filename.startswith("<"):
                yield code, loc
            loc = call
        function = lower.func_ir.func_id.func
        code = function.__code__
        generated = code.co_filename.startswith("<") and not from_toolchain(function)
        if code is self._kernel or generated or is_authors(code.co_filename):
            yield code, loc

    def _name(self, lower: Any, variable: Any, made: bool = False) -> str | None:
        """As the source has it. For one that is `made`, the name that it is given."""
        if variable is None:
            return None
        name = variable.unversioned_name
        if name in self._shown and lower.func_ir.func_id.func.__code__ is self._kernel:
            return self._shown[name]
        while name in self._renamed:
            name = self._renamed[name]
        if name.partition(".")[0].isidentifier():
            return str(name.partition(".")[0])
        flow = self.flow(lower)
        if made:
            readers = flow.readers.get(variable.name, ())
            copies = (each for each in readers if isinstance(each, ir.assign_types))
            target = next((each.target for each in copies if each.value is variable), None)
            return self._name(lower, target)
        value: Any = flow.values.get(variable.name)
        if isinstance(value, ir.var_types):
            return self._name(lower, value)
        if isinstance(value, NAMED):
            return getattr(value, "name", None)
        if getattr(value, "op", None) in _PARTS and (whole := self._name(lower, value.value)):
            if value.op == "getattr":
                return f"{whole}.{value.attr}"
            return f"{whole}[{value.index if type(value.index) is int else '...'}]"
        return None

    def _note_inlined(self, code: CodeType, call: Any, blocks: Any, renamed: Any) -> None:
        def moved(loc: Any) -> Any:
            new, inner = copy.copy(loc), getattr(loc, _INLINED, None)
            setattr(new, _INLINED, (inner[0], moved(inner[1])) if inner else (code, call))
            return new

        for statement in (each for block in blocks.values() for each in block.body):
            statement.loc = moved(statement.loc)
        self._renamed |= {new.name: old for old, new in renamed.items() if new.name != old}


def _subject(statement: Any) -> Any:
    """The variable whose memory a statement uses, if it is plain which one that is."""
    if isinstance(statement, SETS_ITEM + ir.setattr_types):
        return statement.target
    value: Any = getattr(statement, "value", None)
    operation = getattr(value, "op", None)
    if operation == "call":
        return next(iter(value.args), None)
    return value.value if operation in _PARTS else None
