"""Write loose cubin, PTX and LTO-IR files, with the manifest and a C header."""

import argparse
import json
from pathlib import Path

from .. import _bundle, _header, _report, _settings
from .._pipeline import Module
from . import _options

_SUFFIXES = {"sm": "cubin", "compute": "ptx", "lto": "ltoir", "cpu": "o"}


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="gets a folder for each module"
    )
    _options.add_architectures(parser)
    _options.add_jobs(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = _settings.load(arguments.project, arguments.arch)
    compiled = {
        name: _report.compile_and_report(settings, module, arguments.jobs)
        for name, module in settings.modules.items()
    }
    for name, module in compiled.items():
        _write(module, arguments.out / name)
        print(arguments.out / name)


def _write(module: Module, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / "manifest.json"
    if listing.is_file():  # the images of a kernel that is gone must not pass for current ones
        for suffix in _SUFFIXES.values():
            for stale in folder.glob(f"*.*.{suffix}"):
                stale.unlink()
    for entry, image in _bundle.images_of(module.manifest):
        architecture = image["architecture"]
        name = f"{entry}.{architecture}.{_SUFFIXES[architecture.partition('_')[0]]}"
        (folder / name).write_bytes(module.code[image["sha256"]])
    listing.write_text(json.dumps(module.manifest, indent=1) + "\n", encoding="utf-8")
    (folder / "kernels.h").write_text(_header.render(module.manifest), encoding="utf-8")
