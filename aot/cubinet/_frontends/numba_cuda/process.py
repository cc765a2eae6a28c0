"""The build's handle on `worker`. This file imports no Numba.

The worker has a process of its own and a clean environment, since it imports the author's code.
"""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from ..._model.program import LoweredModule
from ..._model.uses import Outcome
from ..._support import interrupts
from ..._support.errors import BuildError
from ..._support.workers import cause_of_death
from .. import Job, RetryError
from . import tools


class NumbaProcess:
    """A `Frontend`. Its worker imports Numba at once, while the build does other work."""

    tools = staticmethod(tools)

    def __init__(self) -> None:
        self._process, self._connection = _start("worker")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def lower_module(self, job: Job, progress: Callable[[int, int], None]) -> LoweredModule:
        try:
            self._connection.send(job)
            while isinstance(message := self._connection.recv(), tuple):
                progress(*message)
        except (EOFError, ConnectionError):
            raise BuildError(
                f"{job.module.name}: the worker that imports its kernels crashed "
                f"({cause_of_death(self._process.wait())})."
            ) from None
        finally:
            self.close()
        if isinstance(message, LoweredModule):
            return message
        if isinstance(message, RetryError):
            return NumbaProcess().lower_module(replace(job, answers=message.args[0]), progress)
        raise message


def follow(job: Job) -> dict[str, Outcome]:
    """What the `from` of each kernel leads to, as far as the project can be imported."""
    silent = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    process, connection = _start("recorder.trial", **silent)
    outcomes: dict[str, Outcome] = {}
    try:
        with connection, suppress(EOFError, ConnectionError):
            connection.send(job)
            while message := connection.recv():
                outcomes.update([message])
    finally:
        process.kill()
        process.wait()
    return outcomes


def _start(main: str, **streams: Any) -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = multiprocessing.Pipe()
    with theirs, interrupts.deferred():  # or Ctrl-C would give a traceback while Python starts
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.{main}", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=_environment(),
            cwd="/",  # where Numba finds no .numba_config.yaml of the user's
            **streams,
        )
    return process, ours


def _environment() -> dict[str, str]:
    """The caller's environment, less all that would change the code without a trace in it."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NUMBA_", "_CUBINET_RUN"))
        if name not in ("PYTHONOPTIMIZE", "PYTHONNODEBUGRANGES")
    }
    if search_path := kept.get("PYTHONPATH"):
        kept["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search_path.split(os.pathsep)))
    kept["CUBINET_REPLACE_JIT"] = "0"  # an installed wheel must not answer for the sources
    return kept | {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "CUDA_VISIBLE_DEVICES": ""}
