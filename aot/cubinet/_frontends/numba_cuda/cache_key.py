"""Skip the front end for a signature when nothing that decides its IR has changed.

A stale kernel is far worse than a slow build. So the key is made only of values known to be
described in full, and a function that reaches anything else is lowered every time. Its images
still come from the cache, under the digest of the IR itself.
"""

import enum
import gc
import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import config as numba_config
from numba.cuda import config as cuda_config
from numba.cuda import types

from ..._model.program import Lowered
from ..._support.cache import Cache, digest
from ..._support.paths import Locations
from ..sandbox import captured_values
from . import links, type_descriptions
from .dispatcher import globals_as_declared
from .lowering import Request

_REGISTRY_LISTS = (
    "functions",
    "attributes",
    "globals",
    "getattrs",
    "setattrs",
    "casts",
    "constants",
)
_SETTINGS_OF_THE_MACHINE = ("NUMBA_NUM_THREADS", "NUMBA_DEFAULT_NUM_THREADS", "ENABLE_AVX")


class _OpaqueError(Exception):
    """A value that may change the IR in a way that its description would not show."""


class LoweredCache:
    def __init__(self, cache: Cache, capability: tuple[int, int], locations: Locations) -> None:
        self._cache = Cache() if cache.directory is None or _numba_is_extended() else cache
        self._locations = locations
        self._state = digest(capability, _numba_settings())
        self._keys: dict[int, tuple[str, str]] = {}

    def get(self, request: Request) -> Lowered | None:
        try:
            walk = _Walk(self._locations)
            what = walk.value(request.dispatcher), walk.value(request.signature.arguments)
            returns = walk.value(request.signature.returns)
        except _OpaqueError:
            return None
        key = digest("lowered", self._state, request.name, request.optimize, what, returns)
        keys = self._keys[id(request)] = key, digest(key, walk.positions)
        lowered: Lowered | None = self._cache.get(keys[0]) or self._cache.get(keys[1])
        return lowered and _with_include_dirs(lowered)

    def put(self, request: Request, lowered: Lowered) -> None:
        """Keep the result of a request that `get` has missed."""
        programs = [variant.program for variant in lowered.variants]
        foreign = any(not item.builtin for program in programs for item in program.links)
        if id(request) in self._keys and not foreign:
            # Most kernels can move in their file and stay as they are.
            lines_matter = bool(lowered.advice or lowered.raises) or any(
                "DIFile" in module for program in programs for module in program.modules
            )
            self._cache.put(self._keys[id(request)][lines_matter], lowered)


def _with_include_dirs(lowered: Lowered) -> Lowered:
    """The entry may come from an environment in another folder."""
    folders = tuple(map(str, links.numba_include_dirs()))
    variants = [
        replace(v, program=replace(v.program, include_dirs=folders)) if v.program.links else v
        for v in lowered.variants
    ]
    return replace(lowered, variants=variants)


class _Walk:
    def __init__(self, locations: Locations) -> None:
        self.positions: list[object] = []
        self._locations = locations
        self._open: list[object] = []
        self._seen: dict[tuple[object, object], int] = {}

    def value(self, value: Any) -> object:
        kind = type(value)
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
            return self._dispatcher(value, function)
        if isinstance(value, ModuleType) and captured_values.from_toolchain(value):
            return "module", value.__name__
        return self._toolchain_function(value)

    def _data(self, value: Any) -> object:
        array = np.asarray(value)
        if array.dtype.hasobject:
            raise _OpaqueError
        layout = array.shape, array.strides, array.flags.aligned
        contents = hashlib.sha256(array.tobytes()).hexdigest()
        return type(value).__name__, self.value(array.dtype), layout, contents

    def _class(self, kind: Any) -> object:
        name = kind.__module__, kind.__qualname__
        if issubclass(kind, enum.Enum):
            members = [(key, member.value) for key, member in kind.__members__.items()]
            return name, issubclass(kind, enum.IntEnum), self.value(members)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return name, self.value([vars(kind).get("_field_defaults"), kind._fields])
        if issubclass(kind, BaseException):
            return [(base.__module__, base.__qualname__) for base in kind.__mro__]
        if captured_values.from_toolchain(kind):
            return name
        raise _OpaqueError

    def _numba_type(self, kind: Any) -> object:
        if not captured_values.from_toolchain(type(kind)):
            raise _OpaqueError
        if isinstance(kind, types.Omitted):
            return "omitted", self.value(kind.value)
        parts = [getattr(kind, name, None) for name in ("instance_class", "dtype", "type")]
        if isinstance(kind, types.Record):  # whose `dtype` is NumPy's
            parts = [field.type for field in kind.fields.values()]
        elif isinstance(kind, types.BaseTuple):
            parts += list(kind)
        return kind.name, type_descriptions.spell(kind), self.value(parts)

    def _dispatcher(self, dispatcher: Any, function: FunctionType) -> object:
        if captured_values.from_toolchain(function):
            return self._toolchain_function(function)
        # Describe a helper once, not once for each of its call paths, which multiply with depth.
        # It is another function under the frozen globals of another caller.
        callers = reversed([*self._open, dispatcher])
        visit = dispatcher, next((c for c in callers if getattr(c, "frozen", None)), None)
        if visit in self._seen:
            return "again", self._seen[visit]
        self._seen[visit] = len(self._seen)
        self._open.append(dispatcher)
        with globals_as_declared(dispatcher):
            described = (
                type(dispatcher).__name__,
                function.__qualname__,
                self._code(function.__code__),
                self.value([function.__defaults__, function.__kwdefaults__]),
                self.value([dispatcher.targetoptions, vars(dispatcher).get("locals")]),
                self.value([vars(dispatcher).get("declared"), dispatcher._can_compile]),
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
        file = self._locations.portable(code.co_filename)
        self.positions.append((file, code.co_firstlineno, code.co_linetable))
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        return code.co_code, code.co_exceptiontable, counts, names, self.value(code.co_consts)

    def _toolchain_function(self, value: Any) -> object:
        """A function that its name identifies, since its module holds it under that name."""
        name = getattr(value, "__name__", "")
        module = sys.modules.get(getattr(value, "__module__", None) or "numpy")
        held = getattr(module, name, None)
        named = held is value or captured_values.python_function(held) is value
        if module and named and captured_values.from_toolchain(module):
            return module.__name__, name
        raise _OpaqueError


def _numba_settings() -> list[object]:
    """The author's code may have changed Numba's configuration."""
    return [
        *(
            (name, value)
            for config in (numba_config, cuda_config)
            for name, value in sorted(vars(config).items())
            if name.isupper() and name not in _SETTINGS_OF_THE_MACHINE
            if isinstance(value, int | float | str | tuple | None)
        ),
        sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_")),
    ]


def _numba_is_extended() -> bool:
    """Whether other code has taught Numba something, which any kernel might then use unnamed."""
    if metadata.entry_points(group="numba_extensions"):
        return True
    return any(
        isinstance(part, FunctionType) and not captured_values.from_toolchain(part)
        for part in registered_code()
    )


def registered_code() -> Iterator[object]:
    gc.unfreeze()  # or the search would miss every registry that was made before a freeze
    for registry in gc.get_objects():
        kind = type(registry)
        if kind.__name__ not in (
            "Registry",
            "RewriteRegistry",
        ) or not captured_values.from_toolchain(kind):
            continue
        lists = [vars(registry).get(name, ()) for name in _REGISTRY_LISTS]
        for entries in (*lists, *vars(registry).get("rewrites", {}).values()):
            for entry in entries:
                for part in entry if isinstance(entry, tuple) else (entry,):
                    yield from _code_within(part)


def _code_within(part: Any) -> Iterator[object]:
    """A template holds its functions as attributes, and a wrapper in its closure."""
    templates = getattr(part, "templates", ()) if isinstance(part, types.Type) else (part,)
    for template in templates:
        members = vars(template).values() if isinstance(template, type) else (template,)
        for member in members:
            function = getattr(member, "__func__", member)
            if isinstance(function, FunctionType):
                yield function
                for cell in function.__closure__ or ():
                    if cell != type(cell)():
                        yield cell.cell_contents
