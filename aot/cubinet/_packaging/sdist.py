"""An sdist that carries finished images, for hosts on which the kernel compiler does not run.

It is the ordinary sdist with scikit-build-core as its backend, and one more folder:

    cubinet-precompiled/               a copy of the CMake package
        runtime/native/                the launcher's sources
        modules/NAME/package/          the module's Python files
        modules/NAME/images.bin        the middle of its bundle: all GPU code
        modules/NAME/MACHINE/          the ends of its bundle, the C that embeds it, and `cpu` code

MACHINE is "any" for a module with no `cpu` code. A project with another backend keeps that, and the
folder then has `cubinet_precompiled/` too: see precompiled_backend.py.
"""

import json
import os
import tarfile
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from cubinet_runtime import data_offset

from .._model.bundle import ALIGNMENT, images_of, pack
from .._model.settings import Settings
from .._pipeline.compilation import Module
from . import archives, embedding
from .additions import ADDED_BY_CALLER, input_folders
from .build_system import BuildSystem, names_cubinet
from .cmake import package_directory
from .modules import STAND_IN

FOLDER = "cubinet-precompiled"
MACHINES = ("x86_64", "aarch64", "ppc64le")

_BACKEND = "cubinet_precompiled"
_SCIKIT_BUILD = "scikit-build-core>=1.1"
_POINTER = 'set(cubinet_DIR "${CMAKE_CURRENT_LIST_DIR}" CACHE PATH "" FORCE)\n'


def write_module(by_machine: Mapping[str, Module], directory: Path) -> None:
    for machine, module in by_machine.items():
        folder = directory / module.manifest["module"]
        bundle = pack(module.manifest, module.code)
        images = [image for _, image in images_of(module.manifest)]
        sizes = (image["size"] for image in images if image["architecture"] != "cpu")
        start = data_offset(bundle)
        end = start + sum(size + ALIGNMENT - size % ALIGNMENT for size in sizes)
        middle = Path("images.bin")
        if (
            machine != next(iter(by_machine))
            and (folder / middle).read_bytes() != bundle[start:end]
        ):
            middle = machine / middle  # the author's code gave other kernels at another import
        pieces = {
            Path(machine, "index.bin"): bundle[:start],
            middle: bundle[start:end],
            Path(machine, "entries.bin"): bundle[end:],
        }
        for path, contents in pieces.items():
            embedding.update(folder / path, contents)
        embedding.update(folder / machine / "embedded.c", embedding.c_source(module, pieces))
        embedding.write_objects(module, folder / machine)
        embedding.write_package(module.manifest, folder / "package")


def convert(sdist: Path, modules: Path, own_cmake: bool, packages: dict[str, str]) -> None:
    """Give `sdist` its precompiled form, with what `write_module` has put in `modules`."""
    pyproject = _pyproject_of(sdist)
    _retarget(pyproject, None if own_cmake else sorted(os.listdir(modules)), packages)
    added = _carried(modules) | {"pyproject.toml": tomlkit.dumps(pyproject).encode()}
    archives.amend_sdist(sdist, added)


def convert_other(sdist: Path, modules: Path, system: BuildSystem, project: Settings) -> None:
    """The same for another backend's sdist. That one stays, behind one that links the modules."""
    names = sorted(os.listdir(modules))
    pyproject, linking = _pyproject_of(sdist), tomlkit.parse(STAND_IN)
    _retarget(linking, names, {}, "project")
    kept = [text for text in system.requires if not names_cubinet(text)]
    pyproject["build-system"] = {
        "requires": [*(kept or ["setuptools"] * system.is_setuptools), _SCIKIT_BUILD],
        "build-backend": _BACKEND,
        "backend-path": [FOLDER],
    }
    _drop_hatch_hook(pyproject.get("tool", {}).get("hatch", {}))
    original = {
        "backend": system.backend,
        "path": system.path,
        "modules": names,
        "no_packages": input_folders(project) if system.is_setuptools else [],
        "variable": ADDED_BY_CALLER,
    }
    added = _carried(modules) | {
        "pyproject.toml": tomlkit.dumps(pyproject).encode(),
        f"{FOLDER}/pyproject.toml": tomlkit.dumps(linking).encode(),
        f"{FOLDER}/{_BACKEND}/__init__.py": _own_file("precompiled_backend.py"),
        f"{FOLDER}/{_BACKEND}/archives.py": _own_file("archives.py"),
        f"{FOLDER}/{_BACKEND}/original.json": json.dumps(original).encode(),
        f"{FOLDER}/{_BACKEND}/discovery.py": _own_file("discovery.py"),
    }
    if "hatch.toml" in archives.names_in_sdist(sdist):
        hatch = _pyproject_of(sdist, "hatch.toml")
        _drop_hatch_hook(hatch)
        added["hatch.toml"] = tomlkit.dumps(hatch).encode()
    archives.amend_sdist(sdist, added)


def _drop_hatch_hook(hatch: MutableMapping[str, Any]) -> None:
    build = hatch.get("build", {})
    for place in (build, *build.get("targets", {}).values()):
        place.get("hooks", {}).pop("cubinet", None)


def _own_file(name: str) -> bytes:
    return Path(__file__).with_name(name).read_bytes()


def _carried(modules: Path) -> archives.Files:
    cmake = package_directory()
    return {
        f"{FOLDER}/{prefix}{path.relative_to(folder)}": path.read_bytes()
        for prefix, folder in (
            ("", cmake),
            ("runtime/native/", embedding.runtime_directory() / "native"),
            ("modules/", modules),
        )
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.suffix != ".pyc" and path != cmake / "__init__.py"
    } | {f"{FOLDER}/find.cmake": _POINTER.encode()}


def _pyproject_of(sdist: Path, name: str = "pyproject.toml") -> tomlkit.TOMLDocument:
    with tarfile.open(sdist) as archive:
        file = archive.extractfile(f"{archive.getnames()[0].partition('/')[0]}/{name}")
        assert file is not None
        return tomlkit.parse(file.read().decode("utf-8-sig"))


def _retarget(
    pyproject: MutableMapping[str, Any],
    modules: list[str] | None,
    packages: dict[str, str],
    project: str = f"{FOLDER}/project",
) -> None:
    """Make scikit-build-core the backend. `modules` is None for a project with its own CMake."""
    # What else a project without CMake requires is for importing its kernels, or for its metadata.
    needed = modules is None or "dynamic" in pyproject.get("project", {})
    requires = pyproject.get("build-system", {}).get("requires", []) if needed else []
    kept = [str(text) for text in requires if not names_cubinet(text)]
    pyproject["build-system"] = {
        "requires": [*kept, _SCIKIT_BUILD],
        "build-backend": "scikit_build_core.build",
    }
    tool = pyproject.setdefault("tool", {})
    settings = tool.pop("scikit-build").unwrap() if "scikit-build" in tool else {}
    cmake, wheel = settings.setdefault("cmake", {}), settings.setdefault("wheel", {})
    wheel.setdefault("reproducible", True)
    if packages:
        wheel["packages"] = packages
    if modules is None:
        cmake["args"] = [*cmake.get("args", []), f"-C{FOLDER}/find.cmake"]
    else:
        wheel.setdefault("py-api", "cp311")
        cmake["source-dir"] = project
        cmake.setdefault("define", {})["CUBINET_MODULES"] = ";".join(modules)
    tool["scikit-build"] = settings
