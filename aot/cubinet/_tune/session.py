"""Lower the project, run the command, then store the choices and tell the author."""

import ctypes
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .._model import settings, tuning
from .._model.settings import Settings
from .._model.tuning import Entry
from .._pipeline import compilation
from .._pipeline.tuning import in_words
from .._record import merge
from .._run import command as run_command
from .._run import launcher
from .._support import cache, console
from .._support.errors import BuildError, context
from . import log, results
from .catalogue import VARIABLE, Catalogue

DEFAULT_FILE = "tuning.json"


def tune(root: Path, command: Sequence[str], file: str | None) -> int:
    """The command's exit status. What was timed is stored even if it fails or is stopped."""
    project = settings.load(root)
    files = _files(project, file)
    if not _has_gpu():
        console.warn(
            "this machine has no usable GPU. Unless the command reaches one, its kernels run on "
            "the CPU, and those timings tune only the `cpu` architecture."
        )
    launcher.prepare()  # here, so that a missing C compiler is reported once, and first
    with _scratch() as folder, ExitStack() as stack:
        catalogue = _catalogue(project, folder, stack)
        watcher = f"{__package__}.process"
        variables = {
            VARIABLE: str(folder),
            "CUBINET_REPLACE_JIT": "0",  # an older wheel would hide its kernels
            "NUMBA_ENABLE_CUDASIM": "0",
        }
        environment = run_command.environment([watcher], watcher=watcher) | variables
        status = run_command.wait_for(command, environment)
        reports = list(log.reports_in(folder))
    timed = {report.kernel for report in reports if report.timing}
    for kernel, problem in sorted({(r.kernel, r.problem) for r in reports if r.problem}):
        _say(f"{kernel} was {'not always' if kernel in timed else 'not'} timed, because {problem}.")
    _store(project, files, results.entries_of(reports, catalogue.items), catalogue)
    if status:
        console.warn(f"the command ended with status {status}, so it may have launched too little.")
    elif not reports:
        raise BuildError(
            "the command launched no kernel that cubinet saw, so nothing was tuned. A wheel must "
            "be built by this cubinet, and a JAX op is seen only when called as a plain kernel."
        )
    elif not timed:
        _say("Nothing was timed, so no choice is stored.")
    return status if status >= 0 else 128 - status


def _files(project: Settings, given: str | None) -> dict[str, Path]:
    """For each module. They are checked before a long run, not after it."""
    default = settings.folder_of(project.root, given or DEFAULT_FILE)
    if not default.is_relative_to(project.root):
        default = default.resolve()  # it may name the project through a link
    if given and not default.is_relative_to(project.root):
        raise BuildError(
            f"--file: {given!r} is outside the project, so an sdist could not hold it."
        )
    files = {name: module.tuning or default for name, module in project.modules.items()}
    if given and default not in files.values():
        raise BuildError("--file is for modules without 'tuning', and every module has that key.")
    for path in dict.fromkeys(files.values()):
        with context(os.path.relpath(path, project.root)):
            if path.exists():
                tuning.read(path)
            if not os.access(next(each for each in path.parents if each.exists()), os.W_OK):
                raise BuildError("its folder cannot be written.")
    return files


def _has_gpu() -> bool:
    with suppress(OSError, AttributeError):
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
        # A driver that has started would not survive the forks of the front end's server.
        if (child := os.fork()) == 0:
            failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
            os._exit(1 if failed or not count.value else 0)
        return os.waitpid(child, 0)[1] == 0
    return False


@contextmanager
def _scratch() -> Iterator[Path]:
    """In the cache if that can be, since ranks on other nodes see no temporary folder of ours."""
    parent = None
    with suppress(OSError):
        if folder := cache.directory():
            (folder / "tune").mkdir(parents=True, exist_ok=True)
            parent = folder / "tune" if os.access(folder / "tune", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
        yield Path(name)


def _catalogue(project: Settings, folder: Path, stack: ExitStack) -> Catalogue:
    specs, sources = {}, {}
    for name, module in project.modules.items():
        lowered, build, failures = stack.enter_context(compilation.lowering(project, module))
        failures.check()
        specs[name], sources[name] = lowered.specs, lowered.sources
    return Catalogue.create(folder, specs, sources, build.architectures)


def _store(
    project: Settings, files: dict[str, Path], entries: list[Entry], catalogue: Catalogue
) -> None:
    for path in dict.fromkeys(files.values()):
        shown = os.path.relpath(path, project.root)
        codes = {
            name: {item.code for item in catalogue.items if item.module == name}
            for name in files
            if files[name] == path
        }
        own = [entry for entry in entries if entry.module in codes]
        if not (own or path.exists()):
            continue
        with context(shown):
            stored, stale = results.merge(path, own, codes)
        for entry in stored:
            _tell(entry)
        for label in dict.fromkeys(entry.kernel + entry.signature for entry in stale):
            _say(f"Removed the stale tuning of {label}.")
        if stored:
            _say(f"Stored the choices in {shown}. Build again to use them.")
        for module in dict.fromkeys(entry.module for entry in stored):
            try:
                if merge.add_tuning(project.root, path, module):
                    _say(f"Added {shown} as the tuning of {module} in pyproject.toml.")
            except (BuildError, OSError) as error:
                raise BuildError(
                    f"{error}\nSet 'tuning' of {module} to {shown!r} by hand."
                ) from None


def _tell(entry: Entry) -> None:
    label = entry.kernel + entry.signature
    _say(f"{label} on {entry.gpu}: {in_words(entry.choice, entry.timings)}.")
    if any(timing.wrong for timing in entry.timings):
        console.warn(
            f"{label} gives other results when its threads run in another order, so those "
            "candidates were rejected. `cubinet run --check` finds races."
        )


def _say(line: str) -> None:
    console.console().print(console.printable(line), soft_wrap=True)
