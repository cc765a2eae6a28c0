"""`cubinet init`: add cubinet to the project in a folder, or start a project there."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from .._model import settings as settings_file
from .._model.module_names import has_room, identifier
from .._model.settings import Settings
from .._support.errors import BuildError
from . import archives, cmake, scan, template
from .build_system import LEGACY, SCIKIT_BUILD, BuildSystem, names_cubinet
from .toml_text import TomlText, quoted

_NOT_THE_LIBRARY = ("bench", "build", "dist", "doc", "example", "test", "tutorial", "wheelhouse")


def init(root: Path) -> Iterator[str]:
    """Do it, and give the lines to show."""
    if root.exists() and not root.is_dir():
        raise BuildError(f"{root} is not a folder.")
    given, root, requirement = root, root.resolve(), own_requirement()
    described = any((root / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    if described or any(_python_files(root)):
        changes, steps = _adopt(root, requirement, described)
    else:
        files = template.files(_project_name(root), requirement)
        files = {name: contents for name, contents in files.items() if not (root / name).exists()}
        archives.write_files(files, root)
        changes, steps = [f"Wrote {name}" for name in files], template.STEPS
    yield from changes or ["The project is set up already, so nothing was changed."]
    written = any(quoted(requirement) in line or line == "Wrote pyproject.toml" for line in changes)
    if written and "@" not in requirement:
        yield "cubinet is not on PyPI. Give that requirement a URL, or build from a wheelhouse."
    yield "\nNext:"
    if root != Path.cwd():
        yield f"  cd {shlex.quote(str(given))}"
    yield from (f"  {step}" for step in steps)


def own_requirement() -> str:
    """The requirement that gives a build this very cubinet, with a toolkit like the one here."""
    try:
        extra = "cu13" if metadata.version("cuda-bindings").startswith("13.") else "cu12"
    except metadata.PackageNotFoundError:
        extra = "cu12"
    try:
        origin = json.loads(metadata.distribution("cubinet").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return f"cubinet[{extra}]"
    url = re.sub("^file:///", "file://localhost/", origin["url"])  # or older pips refuse it
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs.get('requested_revision') or vcs['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return f"cubinet[{extra}] @ {url}"


def _adopt(root: Path, requirement: str, described: bool) -> tuple[list[str], list[str]]:
    """What was changed, and the next steps. Nothing is written unless all of it can be."""
    pyproject = settings_file.read_pyproject(root) if (root / "pyproject.toml").exists() else {}
    settings, system = settings_file.parse(root, pyproject), BuildSystem.of(root, pyproject)
    files = {"pyproject.toml": TomlText(root / "pyproject.toml")}
    text = files["pyproject.toml"]
    hooked = system.is_ours or system.takes_hook

    if "build-system" not in pyproject:  # so pip has been taking setuptools, which stays
        backend = LEGACY if system.is_setuptools else "setuptools.build_meta"
        theirs = ["setuptools"] * described
        table = {"requires": [*theirs, requirement]}
        text.add_table(
            "build-system", table | {"build-backend": backend if theirs else system.backend}
        )
    elif hooked and not any(map(names_cubinet, system.requires)):
        text.add_requirement(requirement)
    if not described:
        text.add_table("project", {"name": _project_name(root), "version": "0.1.0"})
    if hook := system.hatch_hook():
        files.setdefault(hook[0], TomlText(root / hook[0])).add_table(hook[1], {})

    modules = [*settings.modules]
    empty = bool(modules) and all(module.is_empty for module in settings.modules.values())
    if not modules and not cmake.mentions_cubinet(root):
        keys = _module_table(root)
        modules = [_module_name(settings, pyproject, imported="replace_jit" not in keys)]
        text.add_table(f"tool.cubinet.modules.{quoted(modules[0])}", keys)
        empty = "sources" not in keys
    for file in files.values():
        file.save()
    changes = [line for file in files.values() for line in file.changes]
    system = BuildSystem.of(root, settings_file.read_pyproject(root))
    return changes, [*_steps(system, pyproject, modules, hooked=hooked, empty=empty)]


def _steps(
    system: BuildSystem, pyproject: dict[str, Any], modules: list[str], *, hooked: bool, empty: bool
) -> Iterator[str]:
    if system.backend == SCIKIT_BUILD and not cmake.mentions_cubinet(system.root):
        yield "# Add these lines to CMakeLists.txt, whose project() must have the language C:"
        yield "#   find_package(cubinet CONFIG REQUIRED)"
        yield from (f"#   cubinet_add_module({name})" for name in modules)
    if not system.is_ours and (missing := system.missing()):
        yield "# `cubinet build` calls your backend, which this environment lacks."
        yield f"pip install {shlex.join(missing)}"
    if empty:
        yield "# Store the kernels that your tests, or any other command, launch. It needs no GPU."
        yield "cubinet record --capture captures -- python -m pytest"
    if not hooked:
        yield f"# {system.backend} has no hook for cubinet, so pip alone builds no kernels."
        yield "# This adds them to its wheel. With --inplace, it puts them into the source tree."
    yield "cubinet build"
    if hooked and _allows_old_python(pyproject):
        yield "# The project allows older Pythons than the 3.11 that cubinet needs, even to build."
        yield "# Their users need this wheel, with no kernels, beside the other:"
        yield "cubinet build --arch none"


def _allows_old_python(pyproject: dict[str, Any]) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    allowed = pyproject.get("project", {}).get("requires-python")
    try:
        return bool(allowed) and SpecifierSet(str(allowed)).contains("3.10.99")
    except InvalidSpecifier:
        return False


def _module_table(root: Path) -> dict[str, Any]:
    """Exported kernels are called by name. All others are served where Numba would compile them."""
    found = {
        path.relative_to(root).as_posix(): scan.definitions(path) for path in _python_files(root)
    }
    if exporting := [name for name in found if any(each.exported for each in found[name])]:
        return {"sources": sorted(exporting)}
    kernels = [each for definitions in found.values() for each in definitions]
    # Recording serves any library. Building from the sources needs signatures and distinct names.
    if kernels and len({each.name for each in kernels if each.signed}) == len(kernels):
        return {"sources": sorted(name for name in found if found[name]), "replace_jit": True}
    return {"replace_jit": True}


def _module_name(settings: Settings, pyproject: dict[str, Any], *, imported: bool) -> str:
    """`_kernels` in the project's namesake or its one package, or the like where that is taken.

    A module that is not to be `imported` stays outside, which leaves the package as it was.
    """
    declared = str(pyproject.get("project", {}).get("name") or "")
    packages = _packages(settings, declared)
    only = next(iter(packages)) if len(packages) == 1 else None
    project = identifier(declared or only or _project_name(settings.root))
    inside = only or next((name for name in packages if identifier(name) == project), None)
    if imported and inside and has_room(packages[inside]):
        folders, prefix = [packages[inside]], f"{inside}._"
    else:
        folders, prefix = [*settings.import_roots], f"{project}_"
    taken = {path.name.partition(".")[0] for folder in folders for path in folder.iterdir()}
    name = f"{prefix}kernels"
    while name.rpartition(".")[2] in taken:
        name = name.removesuffix("kernels") + "aot_kernels"
    return name


def _packages(settings: Settings, project: str) -> dict[str, Path]:
    """The outermost folders with an `__init__.py` by their names, which may have a namespace."""
    marked = {path.parent for path in _python_files(settings.root) if path.name == "__init__.py"}
    found, words = {}, identifier(project).split("_")
    for folder in sorted(each for each in marked if marked.isdisjoint(each.parents)):
        if root := next((each for each in settings.import_roots if each in folder.parents), None):
            parts = folder.relative_to(root).parts
            # At the top of a project, a folder around a package need not be a namespace.
            doubtful = root == settings.root and parts[1:] and parts[0] not in words
            if all(map(str.isidentifier, parts)) and not doubtful:
                found[".".join(parts)] = folder
    return found


def _python_files(root: Path) -> Iterator[Path]:
    """Those of the library itself, as far as folders' names and contents tell."""
    for folder, folders, names in os.walk(root):
        if folder != str(root) and {"pyvenv.cfg", "conda-meta", "CMakeCache.txt"} & {
            *names,
            *folders,
        }:
            folders.clear()
            continue
        folders[:] = (name for name in sorted(folders) if not _is_beside_the_library(name))
        paths = (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
        yield from filter(Path.is_file, paths)


def _is_beside_the_library(name: str) -> bool:
    stem = name.lower().removesuffix("s").removesuffix("mark")
    return name.startswith(".") or stem in _NOT_THE_LIBRARY


def _project_name(root: Path) -> str:
    return template.usable_name(identifier(root.name))
