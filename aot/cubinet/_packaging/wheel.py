"""Build a project in this environment, through its own backend and without the tools' chatter."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path

from .._model import settings
from .._support import console
from .._support.errors import BuildError
from .._support.folders import scratch_in
from .._support.patches import environment
from . import additions, archives, cmake, modules, pure, skbuild, source_tree
from .build_system import BackendFailure, BuildSystem, Kind
from .skbuild_internals import hooks


def build(
    root: Path,
    out: Path,
    architectures: str | None,
    jobs: int | None,
    config_settings: Mapping[str, str] | None = None,
) -> Path:
    """Of `config_settings`, another backend's wheel takes only `wheel.tags`."""
    folder = out.absolute()
    with _building(root, architectures, jobs) as system:
        folder.mkdir(parents=True, exist_ok=True)  # a script may list it even after a failure
        with tempfile.TemporaryDirectory() as name:
            if theirs := _by_their_backend(system, "wheel", Path(name)):
                tag = (config_settings or {}).get("wheel.tags")
                wheel = additions.to_wheel(theirs, settings.load(system.root), tag)
                return out / _moved(wheel, folder)
        return out / skbuild.Project("wheel", config_settings).build_wheel(folder).name


def build_precompiled_sdist(
    root: Path, out: Path, architectures: str | None, jobs: int | None
) -> Path:
    folder = out.absolute()
    with _building(root, architectures, jobs) as system, tempfile.TemporaryDirectory() as name:
        project = settings.parse(system.root, system.pyproject)
        if pure.is_wanted(project):
            raise BuildError(
                "a precompiled sdist needs Linux, and other architectures than 'none'."
            )
        from . import sdist  # it imports the compiler, which a wheel leaves to another process

        work, compiled = Path(name), Path(name, "modules")
        keeping = environment({cmake.PRECOMPILED_DIRECTORY: str(compiled)})
        if made := _by_their_backend(system, "sdist", work):
            with keeping:
                modules.build(project)
            additions.to_sdist(made, project)
            sdist.convert_other(made, compiled, system, project)
        else:
            # Only a run of the project's CMake tells which modules it has, and from which sources.
            with keeping:
                skbuild.Project("wheel").build_wheel(work)
            ours = skbuild.Project("sdist")
            made = work / str(ours.call(hooks.build_sdist, name))
            sdist.convert(made, compiled, ours.own_cmake, ours.packages)
        return out / _moved(made, folder)


def build_in_place(root: Path, architectures: str | None, jobs: int | None) -> list[Path]:
    """Put the modules into the source tree, and give their folders."""
    with _building(root, architectures, jobs) as system:
        if system.is_ours and "project" in system.pyproject and skbuild.Project("wheel").own_cmake:
            project = settings.parse(system.root, system.pyproject)
            with environment({cmake.WATCHING: "1"}), tempfile.TemporaryDirectory() as scratch:
                built = archives.contents_of(skbuild.Project("wheel").build_wheel(Path(scratch)))
        else:
            project = settings.load(system.root)
            built = modules.build(project, watching=True)
    # Some backends ship no file that git ignores. Those with our hook need not find these.
    ignored = system.is_ours or system.takes_hook
    folders = []
    for name in modules.names_in(built):
        folder = source_tree.folder_of(project, name)
        source_tree.put_module(project, modules.files_of(name, built), folder, ignored=ignored)
        folders.append(root / os.path.relpath(folder, project.root))
        if name in project.modules and project.modules[name].replace_jit:
            console.warn(
                f"replace_jit starts by itself only where the project is installed. Otherwise "
                f"call {name}.cuda.replace_jit()."
            )
    return folders


def _by_their_backend(system: BuildSystem, kind: Kind, out: Path) -> Path | None:
    """What the project's own backend builds, with no modules yet. None leaves it to ours."""
    if system.is_ours:
        return None
    project = settings.load(system.root)  # so that a mistake there comes first
    missing = system.missing()
    install = f"Install what build-system.requires names:\n  pip install {shlex.join(missing)}"
    try:
        made = system.build(kind, out, {additions.ADDED_BY_CALLER: str(system.root)})
    except BackendFailure as failure:
        if not (_may_rely_on_ours(system, project) and (missing or not system.scripts)):
            raise BuildError(f"{failure}\n\n{install}" if missing else str(failure)) from None
        unused = "".join(f", and does not run {name}" for name in system.scripts)
        console.warn(
            f"the project's backend, {system.backend}, has failed. So cubinet.backend builds it, "
            f"which knows nothing of that backend's file rules{unused}. The wheel may lack files, "
            "or have too many. "
            + (install if missing else "\n".join(["It said:", *str(failure).splitlines()[-12:]]))
        )
        return None
    if missing and "-0.0.0" in made.name:  # which is setuptools' guess
        raise BuildError(f"{system.backend} could not tell the project's version. {install}")
    if missing:
        console.warn(f"pip would build with other tools than this environment has. {install}")
    if system.takes_hook and not system.has_hook:
        console.warn("pip would build this project without its kernels. Run `cubinet init`.")
    return made


def _may_rely_on_ours(system: BuildSystem, project: settings.Settings) -> bool:
    """Release 0.1.0 built every project with our backend, and those projects must still build.

    One with our hook, or with a later key, is not among them, and gets no wheel by other rules.
    """
    static = "project" in system.pyproject and not system.pyproject["project"].get("dynamic")
    later = any(m.captures or m.replace_jit or m.tuning for m in project.modules.values())
    return static and not (later or system.has_hook)


def _moved(path: Path, folder: Path) -> str:
    with scratch_in(folder) as scratch:
        Path(shutil.copy(path, scratch)).replace(folder / path.name)
    return path.name


@contextmanager
def _building(root: Path, architectures: str | None, jobs: int | None) -> Iterator[BuildSystem]:
    pyproject = settings.read_pyproject(root)
    chosen = settings.parse(root, pyproject, architectures)  # names --arch in errors
    if architectures and not chosen.pure and pure.is_forced():
        raise BuildError("cubinet compiles kernels on Linux only. Here, --arch can only be 'none'.")
    system = BuildSystem.of(root, pyproject)
    given = {"CUBINET_ARCHITECTURES": architectures, "CUBINET_JOBS": jobs and str(jobs)}
    variables = cmake.absolute_variables() | {name: text for name, text in given.items() if text}
    with environment(variables), chdir(root), _output_withheld():
        yield system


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
