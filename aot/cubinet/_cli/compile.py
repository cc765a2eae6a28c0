"""Write loose cubin, PTX and LTO-IR files, with the manifest and a C header."""

import argparse
import json
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .._model import bundle, settings
from .._model.manifest import Image, Manifest
from . import _options

if TYPE_CHECKING:
    from .._pipeline.compilation import Module

_SUFFIXES = {"sm": "cubin", "compute": "ptx", "lto": "ltoir", "cpu": "o"}


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="gets a folder for each module"
    )
    _options.add_architectures(parser)
    _options.add_jobs(parser)


def run(arguments: argparse.Namespace) -> None:
    from .._pipeline import start_frontend  # it would slow the start of every other command

    project = settings.load(arguments.project, arguments.arch)
    compiled = {}
    for name, declared in project.modules.items():
        with closing(start_frontend(declared)) as frontend:
            from .._pipeline.compilation import compile_and_report  # while the front end starts

            compiled[name] = compile_and_report(project, declared, arguments.jobs, frontend)
    for name, module in compiled.items():
        _write(module, arguments.out / name)
        print(arguments.out / name)


def _write(module: "Module", folder: Path) -> None:
    from .. import _header

    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / "manifest.json"
    # The images of a kernel that is gone must not pass for current ones. Other files are not ours.
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        earlier = _files(json.loads(listing.read_bytes()))
        for path in folder.iterdir():
            if path.name in earlier:
                path.unlink()
    for name, image in _files(module.manifest).items():
        (folder / name).write_bytes(module.code[image["sha256"]])
    listing.write_text(json.dumps(module.manifest, indent=1) + "\n", encoding="utf-8")
    (folder / "kernels.h").write_text(_header.render(module.manifest), encoding="utf-8")


def _files(manifest: Manifest) -> dict[str, Image]:
    files = {}
    for entry, image in bundle.images_of(manifest):
        architecture = image["architecture"]
        files[f"{entry}.{architecture}.{_SUFFIXES[architecture.partition('_')[0]]}"] = image
    return files
