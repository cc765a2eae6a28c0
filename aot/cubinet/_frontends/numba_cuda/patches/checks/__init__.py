"""Make Numba emit the calls of `_model.checks`, for `--check`.

frames    describe each statement, also one that Numba has inlined
accesses  mark loads, stores, calls and exceptions
indices   mark each index with its array's shape, and each shared or local array
spins     mark the loops in which a thread may wait for another
"""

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
    frames = Frames(name, dispatcher.py_func, locations)
    raises_are_seen = bool(dispatcher.targetoptions.get("debug"))
    with (
        indices.marking(frames),
        spins.marking(frames),
        frames.following(),
        accesses.marking(frames, raises_are_seen),
    ):
        yield lambda: json.dumps(frames.source)
