"""The front end: from Python kernels to NVVM IR. The only package that touches Numba.

This file runs in the build's own process and imports none of it. The rest runs in a process of its
own for each module, with a clean environment, since it imports the author's code.
"""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._model.architectures import Architecture
from .._model.program import LoweredModule
from .._model.settings import ModuleSettings
from .._support.cache import Cache
from .._support.errors import BuildError
from .._support.workers import cause_of_death


@dataclass(frozen=True)
class Job:
    root: Path
    import_roots: tuple[Path, ...]
    module: ModuleSettings
    capability: tuple[int, int]  # the oldest that the code must run on
    jobs: int
    cache: Cache
    architectures: tuple[Architecture, ...] = ()
    extensions: tuple[str, ...] = ()  # every module that the project builds
    answers: dict[str, int] = field(default_factory=dict)  # see guessing.py


class RetryError(BuildError):
    """The author's code imports only with other answers from its stubs, which `args` holds."""


class Process:
    """Serves one module. It imports Numba at once, so a caller starts it before other slow work."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        handle = theirs.fileno()
        command = [sys.executable, "-P", "-m", f"{__name__}.numba_cuda.worker", str(handle)]
        # From "/", Numba finds no .numba_config.yaml of the user's.
        self._process = subprocess.Popen(command, pass_fds=[handle], env=_environment(), cwd="/")
        theirs.close()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def lower_module(self, job: Job, progress: Callable[[int, int], None]) -> LoweredModule:
        """Lower every signature, telling `progress` how many are done, of how many."""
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
            return Process().lower_module(replace(job, answers=message.args[0]), progress)
        raise message


def _environment() -> dict[str, str]:
    """The caller's environment, less all that would change the code without a trace in it."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("NUMBA_") and name not in ("PYTHONOPTIMIZE", "PYTHONNODEBUGRANGES")
    }
    if search_path := kept.get("PYTHONPATH"):
        kept["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search_path.split(os.pathsep)))
    return kept | {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "CUDA_VISIBLE_DEVICES": ""}
