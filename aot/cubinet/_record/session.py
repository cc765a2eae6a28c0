"""Run the command, then merge its log into pyproject.toml and tell the author."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._model import capture, settings, sightings
from .._model.settings import Settings
from .._model.uses import CAPTURES_VARIABLE, LOG_VARIABLE, OPTIMIZE_VARIABLE, PROJECT_VARIABLE, Use
from .._run import command as run_command
from .._run import launcher
from .._support import console
from .._support.errors import BuildError, context
from . import merge, report, trials


def record(root: Path, command: Sequence[str], module: str | None, folder: str | None) -> int:
    """The command's exit status. What it used is written down even if it fails or is stopped."""
    project = settings.parse(root, settings.read_pyproject(root))  # before a long run, not after it
    if module:
        with context("--module"):
            settings.check_module_name(module)
    if folder is None:
        status, uses = _watch(command, project.root, {})
        report.show(_write_entries(root, uses, module), status)
    else:
        with context("--capture"):
            path = _prepare(project.root, folder)
        status = _capture(command, project, module, path)
    return status if status >= 0 else 128 - status


def _write_entries(root: Path, uses: list[Use], module: str | None) -> list[str]:
    try:
        pyproject = settings.read_pyproject(root)
        for warning in trials.judge(uses, settings.parse(root, pyproject), pyproject, module):
            console.warn(warning)
        added = merge.merge(root, [use for use in uses if not use.problem], module)
    except (BuildError, OSError) as error:
        lines = "\n".join(merge.as_text(use) for use in uses if not use.problem)
        raise BuildError(f"{error}\nNothing was written. The command used:\n{lines}") from None
    return report.of_entries(added, uses)


def _prepare(root: Path, given: str) -> Path:
    folder = settings.folder_of(root, os.path.expanduser(given))
    if not folder.is_relative_to(root):
        folder = folder.resolve()  # it may name the project through a link
    if root.is_relative_to(folder):
        raise BuildError(f"captures need a folder of their own, and {given!r} holds the project.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BuildError(f"cannot write to the folder {given!r}: {error.strerror}.") from None
    for path in capture.files_in(folder):
        if not re.search(r"-[0-9a-f]{16}$", path.stem):  # the folder may be in use for other things
            with context(os.path.relpath(path, root)):
                capture.read(path)
    return folder


def _capture(command: Sequence[str], project: Settings, module: str | None, folder: Path) -> int:
    if module is None:
        owners = (name for name, each in project.modules.items() if folder in each.captures)
        pyproject = settings.read_pyproject(project.root)
        module = next(owners, None) or merge.module_for(None, project, pyproject)
    before = set(capture.files_in(folder))
    optimize = module not in project.modules or project.modules[module].optimize
    variables = {
        CAPTURES_VARIABLE: str(folder),
        OPTIMIZE_VARIABLE: str(int(optimize)),
        "NUMBA_ENABLE_CUDASIM": "0",  # the simulator compiles nothing, and none is needed
        "PYTHONHASHSEED": "0",  # the order of Numba's instructions depends on it
    }
    status, uses = _watch(command, project.root, variables)
    files, shown = capture.files_in(folder), os.path.relpath(folder, project.root)
    lines = report.of_captures(shown, len({*files} - before), len(files), uses)
    try:
        if files and merge.add_captures(project.root, folder, module):
            lines.append(f"Added {shown} to the captures of {module} in pyproject.toml.")
            if not (module in project.modules and project.modules[module].replace_jit):
                lines.append(
                    "For the installed wheel to serve Numba, add `replace_jit = true` there too."
                )
    except (BuildError, OSError) as error:
        raise BuildError(f"{error}\nAdd {shown!r} to the 'captures' of {module} by hand.") from None
    report.show(lines, status)
    return status


def _watch(command: Sequence[str], root: Path, variables: dict[str, str]) -> tuple[int, list[Use]]:
    if (os.environ | variables).get("NUMBA_ENABLE_CUDASIM", "0") in ("", "0"):
        launcher.prepare()  # here, so that a missing C compiler is reported once, and first
    with tempfile.NamedTemporaryFile(prefix="cubinet-record-") as log:
        environment = run_command.environment([f"{__package__}.process"]) | {
            PROJECT_VARIABLE: str(root),
            LOG_VARIABLE: log.name,
            CAPTURES_VARIABLE: "",
            "CUBINET_REPLACE_JIT": "0",  # or an installed wheel would hide its kernels
        }
        return run_command.wait_for(command, environment | variables), _read(log.read())


def _read(log: bytes) -> list[Use]:
    """In an order that does not depend on which process came first."""
    latest = {}
    for line in log.split(b"\n")[:-1]:  # a process that outlives the command may be mid-line
        fields = json.loads(line)
        latest[fields.pop("sighting", "") or line] = json.dumps(fields)
    lines = [Use(**json.loads(line)) for line in sorted({*latest.values()})]
    uses = [use for use in lines if not use.seen]
    for use in uses:
        use.specialize = sightings.as_table(each.seen for each in lines if each.where == use.where)
    return uses
