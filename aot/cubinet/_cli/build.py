"""Build the project's wheel in the current environment."""

import argparse
from pathlib import Path

from .. import _wheel
from . import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where to put it (default: DIR/dist)"
    )
    _options.add_architectures(parser)
    _options.add_jobs(parser)


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out or arguments.project / "dist"
    print(_wheel.build(arguments.project, out, arguments.arch, arguments.jobs))
