"""Digests of all that decides a dispatcher's IR. Quick to import, for a run with a warm cache."""

import functools
import os
import sys
from importlib import metadata
from types import CodeType, FunctionType
from typing import Any

from numba import config as numba_config
from numba.cuda import config as cuda_config

from cubinet_runtime.jit import content
from cubinet_runtime.jit.content_captures import python_function

from ..._support.cache import digest
from ..._support.paths import Locations
from . import silencing

_SETTINGS_OF_THE_MACHINE = ("NUMBA_NUM_THREADS", "NUMBA_DEFAULT_NUM_THREADS", "ENABLE_AVX")


def keys_of(
    dispatcher: Any, request: list[object], locations: Locations, *, quotes: bool
) -> tuple[str, str] | None:
    """One key without the code's files and lines, and one with them. None if no key would be safe.

    `request` holds Numba's types, and any other value that matters. Checked code `quotes` its
    source, so the text is then part of the second key.
    """
    if _numba_is_extended():
        return None
    options = dispatcher.targetoptions
    declared = vars(dispatcher).get("declared") if options.get("device") else None
    walk = content.walked(dispatcher, [request, options.get("lto"), declared])
    # An extension of Numba is Python that runs in the compiler, and could do anything there.
    if walk.unknown or any(type(node.target) is FunctionType for node in walk.nodes):
        return None
    functions = [python_function(node.target) for node in walk.nodes]
    names = [
        (function or node.target).__qualname__
        for node, function in zip(walk.nodes, functions, strict=True)
    ]
    names += (silencing.comments(function.__code__) for function in functions if function)
    # The order of Numba's instructions depends on the hash seed, which a build fixes.
    key = digest("lowered", _numba_settings(), sys.flags.hash_randomization, walk.parts(), names)
    positions = [_position(function.__code__, locations) for function in functions if function]
    texts = [silencing.lines_of(function.__code__) for function in functions if quotes and function]
    return key, digest(key, positions, texts)


def _position(code: CodeType, locations: Locations) -> object:
    inner = [_position(item, locations) for item in code.co_consts if isinstance(item, CodeType)]
    file = locations.portable(code.co_filename)
    return file, code.co_name, code.co_firstlineno, code.co_linetable, inner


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


@functools.cache
def _numba_is_extended() -> bool:
    """Whether an installed package may teach Numba something in the middle of a compilation."""
    return bool(metadata.entry_points(group="numba_extensions"))
