"""A process's end of the log."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...._model.uses import LOG_VARIABLE, Use
from ...._support.errors import BuildError
from ...._support.paths import Locations
from ..signatures import Signature

_FILE = os.environ.get(LOG_VARIABLE, "")  # the program may change its environment


class Refusals:
    """One of the hook's providers. It has no kernels, and logs those that go to Numba's JIT."""

    def __init__(self, root: Path) -> None:
        self._locations = Locations(root)

    def kernel_for(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> None:
        pass

    def why_not(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> None:
        use = use_of(dispatcher, argtypes, self._locations)
        use.problem = "cubinet cannot compile it, for the reason in the command's warning."
        write(use)


def use_of(kernel: Any, arguments: Sequence[Any] | None, locations: Locations) -> Use:
    code = kernel.py_func.__code__
    where = f"{locations.portable(code.co_filename)}:{code.co_firstlineno}"
    given = "" if arguments is None else f"({', '.join(map(str, arguments))})"
    with suppress(Exception):  # a type that no signature can spell
        given = given and Signature(tuple(arguments or ())).text
    return Use(kernel.py_func.__name__, where, given)


@contextmanager
def noting_problems(use: Use) -> Iterator[None]:
    """The author's command goes on, whatever happens here."""
    try:
        yield
    except Exception as error:
        use.problem = str(error) if isinstance(error, BuildError | OSError) else repr(error)


def write(use: Use) -> None:
    """At once, since the process may not live to its end."""
    # The log is gone if this process has outlived the command, or runs on another machine.
    with suppress(FileNotFoundError):
        log = os.open(_FILE, os.O_WRONLY | os.O_APPEND)
        os.write(log, json.dumps(asdict(use)).encode() + b"\n")
        os.close(log)
