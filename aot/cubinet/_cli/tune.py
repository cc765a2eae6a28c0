"""Run a command, time the variants of the kernels that it launches, and store the best."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--file FILE] -- COMMAND ..."
    parser.add_argument(
        "--file", metavar="FILE", help="for modules with no `tuning` yet (default: tuning.json)"
    )
    parser.add_argument("command", metavar="COMMAND", nargs="+", help="such as: python train.py")


def run(arguments: argparse.Namespace) -> None:
    from .._tune.session import tune

    raise SystemExit(tune(Path.cwd(), arguments.command, arguments.file))
