"""An sdist that carries finished images, for hosts on which the kernel compiler does not run.

It is the ordinary sdist with scikit-build-core as its backend, and one more folder:

    cubinet-precompiled/               a copy of the CMake package
        runtime/native/                the launcher's sources
        modules/NAME/package/          the module's Python files
        modules/NAME/images.bin        the middle of its bundle: all GPU code
        modules/NAME/MACHINE/          the ends of its bundle, the C that embeds it, and `cpu` code

MACHINE is "any" for a module with no `cpu` code.
"""

import copy
import gzip
import io
import os
import re
import tarfile
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from cubinet_runtime import data_offset

from .._model.bundle import ALIGNMENT, images_of, pack
from .._pipeline.compilation import Module
from . import embedding
from .cmake import package_directory

FOLDER = "cubinet-precompiled"
MACHINES = ("x86_64", "aarch64", "ppc64le")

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


def convert(
    sdist: Path, modules: Path, own_cmake: bool, packages: dict[str, str], target: Path
) -> None:
    """Write the precompiled form of `sdist`, with what `write_module` has put in `modules`."""
    cmake = package_directory()
    added = {
        f"{FOLDER}/{prefix}{path.relative_to(folder)}": path.read_bytes()
        for prefix, folder in (
            ("", cmake),
            ("runtime/native/", embedding.runtime_directory() / "native"),
            ("modules/", modules),
        )
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.suffix != ".pyc" and path != cmake / "__init__.py"
    }
    added[f"{FOLDER}/find.cmake"] = _POINTER.encode()

    with tarfile.open(sdist) as source:
        top = source.getnames()[0].partition("/")[0]
        original = source.getmember(f"{top}/pyproject.toml")
        pyproject = tomlkit.parse(_contents(source, original).read().decode("utf-8-sig"))
        _retarget(pyproject, None if own_cmake else sorted(os.listdir(modules)), packages)
        added["pyproject.toml"] = tomlkit.dumps(pyproject).encode()
        with (
            gzip.GzipFile(target, "wb", mtime=original.mtime) as compressed,
            tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
        ):
            for member in source.getmembers():
                if member is not original:
                    archive.addfile(member, _contents(source, member) if member.isfile() else None)
            for name, contents in added.items():
                member = copy.copy(original)
                member.name, member.size, member.pax_headers = f"{top}/{name}", len(contents), {}
                archive.addfile(member, io.BytesIO(contents))


def _contents(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Any:
    return archive.extractfile(member)


def _retarget(
    pyproject: MutableMapping[str, Any], modules: list[str] | None, packages: dict[str, str]
) -> None:
    """Make scikit-build-core the backend. `modules` is None for a project with its own CMake."""
    # What else a project without CMake requires is for importing its kernels, or for its metadata.
    needed = modules is None or "dynamic" in pyproject.get("project", {})
    requires = pyproject.get("build-system", {}).get("requires", []) if needed else []
    kept = [str(text) for text in requires if not re.match(r"(?i)\s*cubinet(?![\w.-])", text)]
    pyproject["build-system"] = {
        "requires": [*kept, "scikit-build-core>=1.1"],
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
        cmake["source-dir"] = f"{FOLDER}/project"
        cmake.setdefault("define", {})["CUBINET_MODULES"] = ";".join(modules)
    tool["scikit-build"] = settings
