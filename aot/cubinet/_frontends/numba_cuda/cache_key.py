"""Skip the front end for a signature when nothing that decides its IR has changed.

A stale kernel is far worse than a slow build. So the key is made only of values known to be
described in full, and a function that reaches anything else is lowered every time. Its variants
and images still come from the cache, under the digest of the IR itself.
"""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from types import CodeType, FunctionType

from numba import config as numba_config
from numba.cuda import config as cuda_config

from cubinet_runtime.jit import content
from cubinet_runtime.jit.content_captures import python_function

from ..._model.program import Lowered
from ..._support.cache import Cache, digest
from ..._support.paths import Locations
from . import links
from .advice import silencing
from .lowering import Request

_SETTINGS_OF_THE_MACHINE = ("NUMBA_NUM_THREADS", "NUMBA_DEFAULT_NUM_THREADS", "ENABLE_AVX")


def with_content(request: Request, lowered: Lowered) -> Lowered:
    """Add which of Numba's dispatchers the code can stand in for."""
    if not request.device:
        with suppress(content.OpaqueError):
            serves = content.serves(request.dispatcher, request.signature.arguments, live=False)
            return replace(lowered, serves=serves)
    return lowered


class LoweredCache:
    def __init__(self, cache: Cache, capability: tuple[int, int], locations: Locations) -> None:
        self._cache = Cache() if cache.directory is None or _numba_is_extended() else cache
        self._locations = locations
        # The order of Numba's instructions depends on the hash seed, which a build fixes.
        self._state = digest(capability, _numba_settings(), sys.flags.hash_randomization)
        self._keys: dict[int, tuple[str, str]] = {}

    def get(self, request: Request) -> Lowered | None:
        dispatcher, signature = request.dispatcher, request.signature
        own = dispatcher.targetoptions.get("lto"), vars(dispatcher).get("declared")
        walk = content.walked(
            dispatcher, [signature.arguments, signature.returns, own if request.device else own[0]]
        )
        # An extension of Numba is Python that runs in the compiler, and could do anything there.
        if walk.unknown or any(type(node.target) is FunctionType for node in walk.nodes):
            return None
        functions = [python_function(node.target) for node in walk.nodes]
        names = [
            (function or node.target).__qualname__
            for node, function in zip(walk.nodes, functions, strict=True)
        ]
        names += (silencing.comments(function.__code__) for function in functions if function)
        key = digest("lowered", self._state, request.name, request.optimize, walk.parts(), names)
        positions = [self._position(function.__code__) for function in functions if function]
        keys = self._keys[id(request)] = key, digest(key, positions)
        lowered: Lowered | None = self._cache.get(keys[0]) or self._cache.get(keys[1])
        return lowered and _with_include_dirs(lowered)

    def put(self, request: Request, lowered: Lowered) -> None:
        """Keep the result of a request that `get` has missed."""
        if id(request) in self._keys and all(item.builtin for item in lowered.program.links):
            # Most kernels can move in their file and stay as they are.
            lines_matter = bool(lowered.advice or lowered.raises) or any(
                "DIFile" in module for module in lowered.program.modules
            )
            self._cache.put(self._keys[id(request)][lines_matter], lowered)

    def compiles(self, request: Request) -> bool:
        """Whether `note_compiles` was told of a request like this, which `get` has missed."""
        keys = self._keys.get(id(request))
        return bool(keys and self._cache.get(digest("compiles", keys[0])))

    def note_compiles(self, request: Request) -> None:
        if keys := self._keys.get(id(request)):
            self._cache.put(digest("compiles", keys[0]), True)

    def _position(self, code: CodeType) -> object:
        inner = [self._position(item) for item in code.co_consts if isinstance(item, CodeType)]
        file = self._locations.portable(code.co_filename)
        return file, code.co_name, code.co_firstlineno, code.co_linetable, inner


def _with_include_dirs(lowered: Lowered) -> Lowered:
    """The entry may come from an environment in another folder."""
    folders = tuple(map(str, links.numba_include_dirs())) if lowered.program.links else ()
    return replace(lowered, program=replace(lowered.program, include_dirs=folders))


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
    """Whether an installed package may teach Numba something in the middle of a compilation."""
    return bool(metadata.entry_points(group="numba_extensions"))
