"""The command that `cubinet_add_module` runs at build time."""

import argparse
import glob
import os
import platform
import re
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._model import architectures
from .._model.settings import (
    ModuleSettings,
    Settings,
    architectures_from_environment,
    check_module_name,
    find_sources,
    parse,
    read_pyproject,
)
from .._support import console, interrupts
from .._support.cache import tool_sources
from .._support.errors import BuildError, context, suggestion
from . import archives, inputs, pure, runtime_copy, source_tree
from .cmake import ERROR_FILE, PRECOMPILED_DIRECTORY, WATCHING, mentions_cubinet


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--module", required=True)
    parser.add_argument("--project", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--package", type=Path, required=True)
    parser.add_argument("--machine", required=True)
    parser.add_argument("--configured-architectures", default="")
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--architecture", action="append")
    parser.add_argument("--build-tree", type=Path)
    parser.add_argument("--editable", action="store_true")
    parser.add_argument("--pure", action="store_true")
    arguments = parser.parse_args()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what the author's code prints stays visible
    with console.exit_on_error(), interrupts.ending_cleanly():
        try:
            _run(arguments)
        except BuildError as error:
            if ERROR_FILE not in os.environ:
                raise
            with open(os.environ[ERROR_FILE], "a", encoding="utf-8", errors="replace") as file:
                print(error, end="\n\n", file=file)
            raise SystemExit(1) from None


def _run(arguments: argparse.Namespace) -> None:
    root, work = arguments.project, arguments.work
    (work / "started").touch()
    if not architectures_from_environment():
        os.environ["CUBINET_ARCHITECTURES"] = arguments.configured_architectures
    listed = [path for path in [root / "pyproject.toml"] if path.exists()]
    pyproject = read_pyproject(root) if listed else {}
    settings, module = _settings_for(arguments, pyproject)
    if arguments.pure:
        archives.write_files(pure.files(settings, module), arguments.package)
        return
    if settings.pure:
        raise BuildError("CMake sees the architecture 'none' only in CUBINET_ARCHITECTURES.")
    from .._pipeline import start_frontend  # which is for Linux only

    with closing(start_frontend(module)) as front_end:
        from .._pipeline.compilation import compile_and_report
        from . import embedding  # and with it the compilers, while the front end imports Numba

        target = _for_machine(settings, arguments.machine)
        compiled = compile_and_report(target, module, None, front_end)
    started, record = (work / "started").stat().st_mtime_ns, None
    if arguments.editable or os.environ.get(WATCHING):
        read = _lasting(compiled.dependencies, settings.root, arguments.build_tree)
        record = inputs.record(settings, pyproject, module.name, read, started)
    embedding.write(compiled, work, arguments.package, record)
    if arguments.editable:
        stub = (arguments.package / "__init__.pyi").read_bytes()
        source_tree.put_stubs(settings, module.name, stub)
    tool = [*tool_sources(), *runtime_copy.paths()]
    others = [*listed, *_searched_folders(root, pyproject, module), *tool]
    embedding.write_depfile(
        work / "embedded.d", work / "embedded.c", [*compiled.dependencies, *others]
    )
    # So that a file which was saved during this run calls for another.
    os.utime(work / "embedded.c", ns=(started, started))

    if directory := os.environ.get(PRECOMPILED_DIRECTORY):
        from .._pipeline import compilation
        from . import sdist

        by_machine = {"any": compiled}
        if "cpu" in compiled.manifest["architectures"]:
            by_machine = {
                machine: compilation.compile_module(_for_machine(settings, machine), module)
                for machine in sdist.MACHINES
            }
        sdist.write_module(by_machine, Path(directory))


def _settings_for(
    arguments: argparse.Namespace, pyproject: dict[str, Any]
) -> tuple[Settings, ModuleSettings]:
    """The project's settings, with the CMake function's keywords laid over them."""
    root, name = arguments.project, arguments.module
    settings = parse(root, pyproject)
    with context(f"cubinet_add_module({name})"):
        check_module_name(name)
        if arguments.architecture and not architectures_from_environment():
            settings = replace(settings, architectures=architectures.parse(arguments.architecture))
        if name not in settings.modules and not arguments.source:
            raise BuildError(
                "it has no SOURCES, and pyproject.toml has no table for it. "
                + suggestion(name, settings.modules)
            )
        module = settings.modules.get(name, ModuleSettings(name))
        # Relative to the project, which may lie behind a symbolic link.
        given = [os.path.relpath(source, root) for source in arguments.source]
        sources = (*module.sources, *find_sources(settings.root, given))
    module = replace(module, sources=tuple(dict.fromkeys(sources)))
    source_tree.check_name(settings, module)
    return settings, module


def _lasting(read: list[str], root: Path, build_tree: Path | None) -> list[str]:
    """The files that were `read`, less those that CMake has generated and may remove."""
    if build_tree and not root.is_relative_to(build_tree.resolve()):
        read = [
            name for name in read if not Path(name).resolve().is_relative_to(build_tree.resolve())
        ]
    return [*read, *[str(root / "CMakeLists.txt")] * mentions_cubinet(root)]


def _for_machine(settings: Settings, machine: str) -> Settings:
    if machine == platform.machine():
        return settings
    return replace(settings, cpu_triple=f"{machine.replace('ppc', 'powerpc')}-unknown-linux-gnu")


def _searched_folders(root: Path, pyproject: dict[str, Any], module: ModuleSettings) -> list[Path]:
    """The folders in which a new file could match a pattern of `sources`."""
    patterns = inputs.source_patterns(pyproject, module.name)
    return [folder for text in patterns for folder in _folders_matching(root, Path(text).parent)]


def _folders_matching(root: Path, pattern: Path) -> list[Path]:
    if not re.search(r"[*?[]", str(pattern)):
        return [root / pattern]
    found = (root / name for name in glob.glob(f"{pattern}/", root_dir=root, recursive=True))
    own = [
        f
        for f in found
        if not {"__pycache__", "_runtime"} & {*Path(os.path.relpath(f, root)).parts}
    ]
    return [*_folders_matching(root, pattern.parent), *own]


if __name__ == "__main__":
    main()
