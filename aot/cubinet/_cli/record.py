"""Run a command under Numba's JIT, and add the kernels and signatures it uses to pyproject.toml."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--module NAME] -- COMMAND ..."
    parser.add_argument(
        "--module", metavar="NAME", help="the module for new kernels (default: PACKAGE._kernels)"
    )
    parser.add_argument("command", metavar="COMMAND", nargs="+", help="such as: pytest -x")


def run(arguments: argparse.Namespace) -> None:
    from .._record.session import record

    raise SystemExit(record(Path.cwd(), arguments.command, arguments.module))
