"""Build the project's wheel in the current environment."""

import argparse
from pathlib import Path

from .._support import interrupts
from . import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where to put it (default: DIR/dist)"
    )
    _options.add_architectures(parser)
    _options.add_jobs(parser)
    parser.add_argument(
        "--precompiled-sdist",
        action="store_true",
        help="instead, an sdist with the finished images, which builds without cubinet",
    )


@interrupts.ending_cleanly()
def run(arguments: argparse.Namespace) -> None:
    from .._packaging import wheel  # scikit-build-core would slow the start of every other command

    out = arguments.out or arguments.project / "dist"
    build = wheel.build_precompiled_sdist if arguments.precompiled_sdist else wheel.build
    print(build(arguments.project, out, arguments.arch, arguments.jobs))
