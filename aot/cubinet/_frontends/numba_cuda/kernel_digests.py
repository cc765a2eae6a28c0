"""Digests of all that decides a kernel's code, to compare between two imports on one machine."""

import enum
import hashlib
import re
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.cuda import types

from ..sandbox import captured_values
from ..sandbox.stubs import Stub
from .cache_key import registered_code
from .dispatcher import globals_as_declared


def of_kernel(dispatcher: Any, signatures: list[str]) -> dict[str, str]:
    """Keyed by how a message would name each part. The most telling come first."""
    with globals_as_declared(dispatcher):
        reached = captured_values.transitive(dispatcher.py_func)
        values: dict[str, list[Any]] = {}
        for capture in sorted(reached, key=lambda capture: callable(capture.value)):
            values.setdefault(f"the captured {capture.label!r}", []).append(capture.value)
        parts = {**values, "its signatures": signatures, "its code or options": dispatcher}
        return {name: _digest(value) for name, value in parts.items()}


def of_extensions() -> dict[str, str]:
    """What the author has registered with Numba, which a kernel can use without naming it."""
    functions = [
        part
        for part in registered_code()
        if isinstance(part, FunctionType) and not captured_values.from_toolchain(part)
    ]
    return {"an extension of Numba": _digest(sorted(set(map(_digest, functions))))}


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(_Walk().value(value)).encode()).hexdigest()


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def value(self, value: Any) -> object:
        if isinstance(value, Stub | int | float | complex | str | bytes | types.Type | None):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return repr(value.dtype), value.shape, value.strides, value.tobytes()
        if isinstance(value, tuple):
            return type(value).__name__, [self.value(item) for item in value]
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self.value(value.co_consts)
        if id(value) in self._seen:
            return "again"
        self._seen[id(value)] = value
        return self._container(value)

    def _container(self, value: Any) -> object:
        if isinstance(value, list | dict):
            return self.value(tuple(value.items() if isinstance(value, dict) else value))
        if isinstance(value, set | frozenset):
            return sorted(ascii(self.value(item)) for item in value)
        if isinstance(value, enum.EnumType):
            members: dict[str, Any] = dict(value.__members__)
            return self.value({name: member.value for name, member in members.items()})
        if isinstance(value, enum.Enum):
            return value.name, self.value(value.value)
        function = captured_values.python_function(value)
        if function is not None and not captured_values.from_toolchain(function):
            with globals_as_declared(value):
                reached = [capture.value for capture in captured_values.direct(function)]
                own = [vars(value).get(key) for key in ("targetoptions", "declared")]
                return self.value((function.__code__, function.__defaults__, own, reached))
        attributes = dict(getattr(value, "__dict__", {}))
        if captured_values.from_toolchain(type(value) if "_defn" in attributes else value):
            # An intrinsic is Numba's object around the author's function.
            return re.sub(r"0x\w+", "", repr(value)), self.value(attributes.get("_defn"))
        public = {key: item for key, item in attributes.items() if not key.startswith("_")}
        return type(value).__name__, self.value(public)
