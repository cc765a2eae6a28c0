"""Build a project's wheel or precompiled sdist in this environment, without CMake's chatter."""

import os
import re
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path

from .._model import settings
from .._support import console
from .._support.folders import scratch_in
from .._support.patches import environment
from . import skbuild
from .cmake import PRECOMPILED_DIRECTORY
from .skbuild_internals import hooks


def build(
    root: Path,
    out: Path,
    architectures: str | None,
    jobs: int | None,
    config_settings: Mapping[str, str] | None = None,
) -> Path:
    folder = out.absolute()
    with _building(root, architectures, jobs):
        return out / skbuild.Project("wheel", config_settings).build_wheel(folder).name


def build_precompiled_sdist(
    root: Path, out: Path, architectures: str | None, jobs: int | None
) -> Path:
    from .sdist import convert  # it imports the compiler, which a wheel leaves to another process

    folder = out.absolute()
    with _building(root, architectures, jobs), tempfile.TemporaryDirectory() as name:
        work, modules = Path(name), Path(name, "modules")
        # Only a run of the project's CMake tells which modules it has, and from which sources.
        with environment({PRECOMPILED_DIRECTORY: str(modules)}):
            skbuild.Project("wheel").build_wheel(work)
        project = skbuild.Project("sdist")
        sdist = str(project.call(hooks.build_sdist, name))
        with scratch_in(folder) as scratch:
            convert(work / sdist, modules, project.own_cmake, project.packages, scratch / sdist)
            (scratch / sdist).replace(folder / sdist)
    return out / sdist


@contextmanager
def _building(root: Path, architectures: str | None, jobs: int | None) -> Iterator[None]:
    settings.parse(root, settings.read_pyproject(root), architectures)  # names --arch in errors
    variables = {
        "CUBINET_ARCHITECTURES": architectures,
        "CUBINET_JOBS": jobs and str(jobs),
        # CMake and Ninja from this environment, which need not be activated.
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
    }
    # These are relative to where the user is, and the build runs elsewhere.
    for name in ("CUBINET_CACHE_DIR", "PYTHONPATH"):
        paths = filter(None, os.environ.get(name, "").split(os.pathsep))
        variables[name] = os.pathsep.join(os.path.abspath(os.path.expanduser(p)) for p in paths)
    chosen = {name: text for name, text in variables.items() if text}
    with environment(chosen), chdir(root), _output_withheld():
        yield


@contextmanager
def _output_withheld() -> Iterator[None]:
    """Keep the tools' standard output back, unless it holds the reason for a failure."""
    with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace", buffering=1) as log:
        sys.stdout.flush()
        original = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            with redirect_stdout(log):
                yield
        except skbuild.ToolFailure:
            log.seek(0)
            lines = (line for line in log if not re.match(r"\[[\d /%]+\] |-- |\*\*\* ", line))
            sys.stderr.write(console.printable("".join(lines)))
            raise
        finally:
            os.dup2(original, 1)
            os.close(original)
