"""The environment under which every Python process of a command uses cubinet's compiler."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import cubinet_runtime

from .._support import cache, console
from .._support.errors import BuildError
from . import launcher

VARIABLE = "_CUBINET_RUN"  # startup/sitecustomize.py reads it
_STARTUP = Path(__file__).parent / "startup"


def environment(
    observers: Sequence[str] = (), *, check: bool = False, watcher: str = ""
) -> dict[str, str]:
    """This process's environment, changed for the command.

    `observers` names modules. Each process calls their `install()` once it has imported
    `numba.cuda`, even if that is the simulator, and they can then call `observers.add`.
    `watcher` names a module whose `watch(kernel)` gets every kernel of every wheel, too.
    """
    outer = json.loads(os.environ.get(VARIABLE, "{}"))  # of a `cubinet run` around this one
    settings = {
        "root": os.getcwd(),
        "packages": [
            str(Path(__file__).parents[2]),
            str(Path(cubinet_runtime.__file__).parents[1]),
        ],
        "observers": list(dict.fromkeys([*outer.get("observers", ()), *observers])),
        "watcher": watcher or outer.get("watcher", ""),
    }
    search_path = filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])
    changes = {"PYTHONPATH": os.pathsep.join(search_path), VARIABLE: json.dumps(settings)}
    if check:  # Wheels without checks serve no dispatcher, and refuse a launch of their own.
        changes |= {launcher.CHECKING: "1", "CUBINET_DEVICE": "check", "CUBINET_REPLACE_JIT": "0"}
    if os.environ.get("CUBINET_CACHE_DIR") and (folder := cache.directory()):
        changes["CUBINET_CACHE_DIR"] = str(folder)  # absolute, for processes in other folders
    return os.environ | changes


def become(command: Sequence[str], *, check: bool = False) -> NoReturn:
    """Replace this process with the command, so that signals and its exit status are its own."""
    os.environ.update(environment(check=check))
    if launcher.prepare() is None:  # here, so that a missing C compiler is reported once, and first
        console.warn(
            "the build cache cannot be written, so each process compiles everything anew. "
            "Set CUBINET_CACHE_DIR to a folder that can."
        )
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores, and a child inherits
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], list(command))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        failure = BuildError(f"cannot run {command[0]!r}: {cause}.")
        failure.status = 127 if isinstance(error, FileNotFoundError | ValueError) else 126
        raise failure from None


def wait_for(command: Sequence[str], environment: dict[str, str]) -> int:
    """Run the command as a child, which gets this process's signals. Returns its status."""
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
