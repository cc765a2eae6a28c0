"""Run the command, then merge its log into pyproject.toml and tell the author."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .._model import settings
from .._model.uses import LOG_VARIABLE, PROJECT_VARIABLE, Use
from .._support import console
from .._support.errors import BuildError, context
from . import merge

_STARTUP = Path(__file__).parent / "startup"


def record(root: Path, command: Sequence[str], module: str | None) -> int:
    """The command's exit status. What it used is written down even if it fails or is stopped."""
    settings.parse(root, settings.read_pyproject(root))  # before a long run, not after it
    if module:
        with context("--module"):
            settings.check_module_name(module)
    with tempfile.NamedTemporaryFile(prefix="cubinet-record-") as log:
        search_path = filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(search_path),
            PROJECT_VARIABLE: str(root),
            LOG_VARIABLE: log.name,
        }
        status = _run(command, environment)
        uses = _read(log.read())
    named = [use for use in uses if use.problem is None]
    try:
        added = merge.merge(root, named, module)
    except (BuildError, OSError) as error:
        lines = "\n".join(map(merge.as_text, named))
        raise BuildError(f"{error}\nNothing was written. The command used:\n{lines}") from None
    _tell(added, uses, status)
    return status if status >= 0 else 128 - status


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]!r}: {error.strerror}.") from None

    def forward(number: int, frame: object) -> None:
        if number != signal.SIGINT or not _in_foreground():  # or the terminal has told it too
            process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, forward)
    return process.wait()


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _read(log: bytes) -> list[Use]:
    """In an order that does not depend on which process came first."""
    lines = set(log.split(b"\n")[:-1])  # a process that outlives the command may be mid-line
    return [Use(**json.loads(line)) for line in sorted(lines)]


def _tell(added: list[str], uses: list[Use], status: int) -> None:
    lines = []
    if added:
        lines += ["Added to pyproject.toml:", *(f"  {line}" for line in added)]
    elif any(use.problem is None for use in uses):
        lines.append("pyproject.toml already has every kernel and signature that it can name.")
    if problems := sorted({f"  {u.where}: {u.name}: {u.problem}" for u in uses if u.problem}):
        lines += ["Could not be named, and left out:", *problems]
    if not uses:
        lines.append(
            "The command launched no Numba CUDA kernel. With no GPU, set NUMBA_ENABLE_CUDASIM=1. "
            "A process is recorded only if it inherits the environment, and reads PYTHONPATH."
        )
    if status:
        lines.append("The command failed or was stopped, so it may have missed some.")
    console.console().print(console.printable("\n".join(lines)), soft_wrap=True)
