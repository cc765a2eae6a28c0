"""Write loose cubin, PTX and LTO-IR files, with the manifest and a C header."""

import argparse
import json
import shutil
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .._model import bundle, settings
from .._model.manifest import Image, Manifest
from .._support import interrupts
from .._support.errors import BuildError, Failures
from .._support.folders import scratch_in
from . import _options

if TYPE_CHECKING:
    from .._pipeline.compilation import Module

_LISTING = "manifest.json"
_SUFFIXES = {"sm": "cubin", "compute": "ptx", "lto": "ltoir", "cpu": "o"}


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="gets a folder for each module"
    )
    _options.add_architectures(parser)
    _options.add_jobs(parser)


@interrupts.ending_cleanly()
def run(arguments: argparse.Namespace) -> None:
    from .._pipeline import start_frontend  # it would slow the start of every other command

    project = settings.load(arguments.project, arguments.arch)
    if project.pure:
        raise BuildError("the architecture 'none' has no images to write. Name others with --arch.")
    compiled, failures = {}, Failures()
    for name, declared in project.modules.items():
        with failures.of(name), closing(start_frontend(declared)) as frontend:
            from .._pipeline.compilation import compile_and_report  # while the front end starts

            compiled[name] = compile_and_report(project, declared, arguments.jobs, frontend)
    failures.check("modules")
    with scratch_in(arguments.out) as scratch:
        for name, module in compiled.items():
            _write(module, scratch / name)
        with interrupts.deferred():
            for name in compiled:
                _replace(arguments.out / name, scratch / name)
    for name in compiled:
        print(arguments.out / name)


def _write(module: "Module", folder: Path) -> None:
    from .. import _header

    folder.mkdir()
    for name, image in _files(module.manifest).items():
        (folder / name).write_bytes(module.bytes_of(image))
    (folder / _LISTING).write_text(json.dumps(module.manifest, indent=1) + "\n", encoding="utf-8")
    (folder / "kernels.h").write_text(_header.render(module.manifest), encoding="utf-8")


def _replace(folder: Path, fresh: Path) -> None:
    folder.mkdir(exist_ok=True)
    # The images of a kernel that is gone must not pass for current ones. Other files are not ours.
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        earlier = _files(json.loads((folder / _LISTING).read_bytes()))
        for path in folder.iterdir():
            if path.name in earlier:
                path.unlink()
    for path in list(fresh.iterdir()):
        shutil.move(path, folder / path.name)  # `folder` may be a link to another file system


def _files(manifest: Manifest) -> dict[str, Image]:
    files = {}
    for entry, image in bundle.images_of(manifest):
        architecture = image["architecture"]
        files[f"{entry}.{architecture}.{_SUFFIXES[architecture.partition('_')[0]]}"] = image
    return files
