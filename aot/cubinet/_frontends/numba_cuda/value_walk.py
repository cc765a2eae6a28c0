"""Describe a kernel, and all that it reaches, in plain values that can be digested."""

import enum
import hashlib
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.cuda import types

from ..sandbox import captured_values
from ..sandbox.stubs import Stub
from . import type_descriptions
from .patches.dispatcher import globals_as_declared


class OpaqueError(Exception):
    """A value that may change the IR in a way that its description would not show."""


class Walk:
    """Describes a value in full, or hands it to `opaque`. Names and lines are collected apart."""

    def __init__(self) -> None:
        self.names: list[object] = []  # of the author's functions, enums and named tuples
        self.positions: list[tuple[str, int, bytes]] = []  # file, first line and table of lines
        self._open: list[object] = []
        self._seen: dict[object, tuple[int, object]] = {}

    def opaque(self, value: Any) -> object:
        raise OpaqueError

    def again(self, value: object, caller: object = None) -> object:
        """None at the first visit of `value`, and later a reference to that visit."""
        key = id(value), id(caller)
        if key in self._seen:
            return "again", self._seen[key][0]
        self._seen[key] = len(self._seen), value  # held, so that no other object gets its id
        return None

    def value(self, value: Any) -> object:
        kind = type(value)
        if isinstance(value, Stub):
            return self.opaque(value)
        if kind in (list, dict) and (visit := self.again(value)):
            return visit
        if value is None or value is ... or kind in (bool, int, str, bytes):
            return value
        if kind in (float, complex) or kind is np.ndarray or isinstance(value, np.generic):
            return self._data(value)
        if kind in (tuple, list):
            return kind.__name__, [self.value(item) for item in value]
        if kind in (set, frozenset):
            return kind.__name__, sorted(ascii(self.value(item)) for item in value)
        if kind is dict:
            return "dict", self.value(list(value.items()))
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return self._class(kind), self.value(tuple(value))
        if isinstance(value, enum.Enum):
            return self._class(kind), value.name, self.value(value.value)
        if isinstance(value, np.dtype):
            return "dtype", repr(value), value.isalignedstruct
        if isinstance(value, types.Type):
            return self._numba_type(value)
        if isinstance(value, CodeType):
            return self._code(value)
        if isinstance(value, type):
            return self._class(value)
        function = captured_values.python_function(value)
        if function is not None and function is not value:
            return self.function(value, function)
        if isinstance(value, ModuleType) and captured_values.from_toolchain(value):
            return "module", value.__name__
        return self._toolchain_function(value)

    def _data(self, value: Any) -> object:
        array = np.asarray(value)
        if array.dtype.hasobject:
            return self.opaque(value)
        layout = array.shape, array.strides, array.flags.aligned
        contents = hashlib.sha256(array.tobytes()).hexdigest()
        return type(value).__name__, self.value(array.dtype), layout, contents

    def _class(self, kind: Any) -> object:
        name = kind.__module__, kind.__qualname__
        self.names.append(name)
        if issubclass(kind, enum.Enum):
            members = [(key, member.value) for key, member in kind.__members__.items()]
            return "enum", issubclass(kind, enum.IntEnum), self.value(members)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return "fields", self.value([vars(kind).get("_field_defaults"), kind._fields])
        if issubclass(kind, BaseException):
            return [(base.__module__, base.__qualname__) for base in kind.__mro__]
        if captured_values.from_toolchain(kind):
            return name
        return self.opaque(kind)

    def _numba_type(self, kind: Any) -> object:
        if not captured_values.from_toolchain(type(kind)):
            return self.opaque(kind)
        if isinstance(kind, types.Omitted):
            return "omitted", self.value(kind.value)
        parts = [getattr(kind, name, None) for name in ("instance_class", "dtype", "type")]
        if isinstance(kind, types.Record):  # whose `dtype` is NumPy's
            parts = [field.type for field in kind.fields.values()]
        elif isinstance(kind, types.BaseTuple):
            parts += list(kind)
        return kind.name, type_descriptions.spell(kind), self.value(parts)

    def function(self, dispatcher: Any, function: FunctionType) -> object:
        """A Python function, with the dispatcher that holds it, or else with itself."""
        if captured_values.from_toolchain(function):
            return self._toolchain_function(function)
        # Describe a helper once, not once for each of its call paths, which multiply with depth.
        # It is another function under the frozen globals of another caller.
        callers = reversed([*self._open, dispatcher])
        freezer = next((c for c in callers if getattr(c, "frozen", None)), None)
        if visit := self.again(dispatcher, freezer):
            return visit
        self.names.append(function.__qualname__)
        options = getattr(dispatcher, "targetoptions", None)
        can_compile = getattr(dispatcher, "_can_compile", None)
        self._open.append(dispatcher)
        with globals_as_declared(dispatcher):
            described = (
                type(dispatcher).__name__,
                self._code(function.__code__),
                self.value([function.__defaults__, function.__kwdefaults__]),
                self.value([options, vars(dispatcher).get("locals")]),
                self.value([vars(dispatcher).get("declared"), can_compile]),
                [
                    (capture.label, self._captured(capture))
                    for capture in captured_values.direct(function)
                ],
            )
        self._open.pop()
        return described

    def _captured(self, capture: captured_values.Capture) -> object:
        # Numba's registers, such as `cuda.laneid`, and functions made in a loop have no name.
        owner = capture.holder.get("__name__") if isinstance(capture.holder, dict) else None
        if owner == "numba.cuda" and not isinstance(capture.value, int | float | ModuleType):
            return owner, capture.name
        return self.value(capture.value)

    def _code(self, code: CodeType) -> object:
        self.names.append(code.co_name)
        self.positions.append((code.co_filename, code.co_firstlineno, code.co_linetable))
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        return code.co_code, code.co_exceptiontable, counts, names, self.value(code.co_consts)

    def _toolchain_function(self, value: Any) -> object:
        """A function that its name identifies, since its module holds it under that name."""
        name = getattr(value, "__name__", "")
        module = sys.modules.get(getattr(value, "__module__", None) or "numpy")
        held = getattr(module, name, None) if isinstance(name, str) else None
        named = held is value or captured_values.python_function(held) is value
        if module and named and captured_values.from_toolchain(module):
            return module.__name__, name
        return self.opaque(value)
