"""Make Numba emit the calls of `_model.checks`, for `--check`.

frames    describe each statement, also one that Numba has inlined
accesses  mark loads, stores, calls and exceptions
indices   mark each index with its array's shape, and each shared or local array
spins     mark the loops in which a thread may wait for another
"""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ....._support.paths import Locations
from . import accesses, indices, spins
from .frames import Frames


@contextmanager
def marking(name: str, dispatcher: Any, locations: Locations) -> Iterator[Callable[[], str]]:
    """For the compilation of one kernel. Gives what afterwards returns its `Program.sites`."""
    frames = Frames(name, dispatcher.py_func, _authors_names(dispatcher), locations)
    raises_are_seen = bool(dispatcher.targetoptions.get("debug"))
    with (
        indices.marking(frames),
        spins.marking(frames),
        frames.following(),
        accesses.marking(frames, raises_are_seen),
    ):
        yield lambda: json.dumps(frames.source)


def _authors_names(dispatcher: Any) -> dict[str, str]:
    """For the parameters of a kernel that we have written around a ufunc, or that Numba has."""
    kernel = dispatcher.py_func
    if "__core__" not in kernel.__code__.co_names or kernel.__code__.co_filename != "<string>":
        return dict(vars(dispatcher).get("authors_names", {}))
    names = inspect.signature(kernel.__globals__["__core__"].py_func).parameters
    return dict(zip(inspect.signature(kernel).parameters, [*names, "out"], strict=False))
