"""Digests of all that decides a kernel's code, to compare between two imports of a project."""

import re
from types import ModuleType
from typing import Any

import numpy as np
from numba.cuda import types

from cubinet_runtime.jit import content_captures
from cubinet_runtime.jit.content_extensions import extensions
from cubinet_runtime.jit.content_toolchain import from_toolchain
from cubinet_runtime.jit.content_walk import Walk, brief

from ..._support.cache import digest
from ..sandbox.stubs import Stub
from .patches.dispatcher import globals_as_declared


def of_kernel(dispatcher: Any, signatures: list[str]) -> dict[str, str]:
    """Keyed by how a message would name each part. The most telling come first."""
    with globals_as_declared(dispatcher):
        reached = content_captures.transitive(dispatcher.py_func)
        values: dict[str, list[Any]] = {}
        for capture in sorted(reached, key=lambda capture: callable(capture.value)):
            values.setdefault(f"the captured {capture.label!r}", []).append(capture.value)
        whole = dispatcher, dispatcher.targetoptions.get("lto")
        parts = {**values, "its signatures": signatures, "its code or options": whole}
        return {name: _digest(value) for name, value in parts.items()}


def of_extensions() -> dict[str, str]:
    each = {_digest(extension.functions) for extension in extensions()}
    return {"an extension of Numba": _digest(sorted(each))}


def _digest(value: Any) -> str:
    walk = _LenientWalk()
    described = walk.value(value)
    walk.finish()
    return digest(brief(described), walk.parts())


class _LenientWalk(Walk):
    """Describes an opaque value as far as it can: some differences show, where none would."""

    def __init__(self) -> None:
        super().__init__()
        self._visited: dict[int, object] = {}  # held, so that no other object gets one's id

    def opaque(self, value: Any) -> object:
        if isinstance(value, Stub | int | float | complex | str | bytes | types.Type):
            return repr(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if id(value) in self._visited:
            return "again"
        self._visited[id(value)] = value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return self.value(np.asarray(value))
        for kind in (tuple, list, dict, set, frozenset):
            if isinstance(value, kind):
                return self.value(kind(value))
        if from_toolchain(value):
            return re.sub(r"0x\w+", "", repr(value))
        attributes = dict(getattr(value, "__dict__", {}))
        public = {key: item for key, item in attributes.items() if not key.startswith("_")}
        return type(value).__name__, self.value(public)
