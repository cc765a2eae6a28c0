"""Build the project's wheel in the current environment."""

import argparse
from pathlib import Path

from .._model.settings import CHECK_VARIABLE
from .._support import interrupts
from .._support.errors import BuildError
from .._support.patches import environment
from . import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where to put it (default: DIR/dist)"
    )
    _options.add_architectures(parser)
    _options.add_jobs(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--inplace", action="store_true", help="instead, put the modules into the source tree"
    )
    instead.add_argument(
        "--precompiled-sdist",
        action="store_true",
        help="instead, an sdist with the finished images, which builds without cubinet",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="a wheel for tests, which runs on `cpu` and finds memory bugs and races",
    )


@interrupts.ending_cleanly()
def run(arguments: argparse.Namespace) -> None:
    from .._packaging import wheel  # scikit-build-core would slow the start of every other command

    if arguments.inplace and arguments.out:
        raise BuildError("--inplace writes into the project's packages, and takes no --out.")
    if arguments.check:
        if arguments.precompiled_sdist or (arguments.arch or "cpu").strip().lower() != "cpu":
            raise BuildError("--check makes a wheel for `cpu` alone. Leave out the other option.")
        arguments.arch = "cpu"
    project, choices = arguments.project, (arguments.arch, arguments.jobs)
    with environment({CHECK_VARIABLE: "1" if arguments.check else ""}):
        if arguments.inplace:
            print(*wheel.build_in_place(project, *choices), sep="\n")
        else:
            build = wheel.build_precompiled_sdist if arguments.precompiled_sdist else wheel.build
            print(build(project, arguments.out or project / "dist", *choices))
