"""Run a command, and add the Numba kernels that it compiles to the project."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--module NAME] [--capture DIR] -- COMMAND ..."
    parser.add_argument(
        "--module", metavar="NAME", help="the module for new kernels (default: PACKAGE._kernels)"
    )
    parser.add_argument(
        "--capture", metavar="DIR", help="store every kernel in this folder, instead of naming it"
    )
    parser.add_argument("command", metavar="COMMAND", nargs="+", help="such as: pytest -x")


def run(arguments: argparse.Namespace) -> None:
    from .._record.session import record

    raise SystemExit(record(Path.cwd(), arguments.command, arguments.module, arguments.capture))
