"""Digests of all that decides a kernel's code, to compare between two imports of a project."""

import re
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.cuda import types

from ..._support.cache import digest
from ..sandbox import captured_values
from ..sandbox.stubs import Stub
from .patches.dispatcher import globals_as_declared
from .registries import authors_extensions
from .value_walk import Walk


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
    return {"an extension of Numba": _digest(sorted(set(map(_digest, authors_extensions()))))}


def _digest(value: Any) -> str:
    return digest(_LenientWalk().value(value))


class _LenientWalk(Walk):
    """Describes an opaque value as far as it can: some differences show, where none would."""

    def opaque(self, value: Any) -> object:
        if isinstance(value, Stub | int | float | complex | str | bytes | types.Type):
            return repr(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType) and not captured_values.from_toolchain(value):
            return self.function(value, value)
        if visit := self.again(value):
            return visit
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return self.value(np.asarray(value))
        for kind in (tuple, list, dict, set, frozenset):
            if isinstance(value, kind):
                return self.value(kind(value))
        attributes = dict(getattr(value, "__dict__", {}))
        if captured_values.from_toolchain(type(value) if "_defn" in attributes else value):
            # An intrinsic is Numba's object around the author's function.
            return re.sub(r"0x\w+", "", repr(value)), self.value(attributes.get("_defn"))
        public = {key: item for key, item in attributes.items() if not key.startswith("_")}
        return type(value).__name__, self.value(public)
