"""Run a command whose Numba CUDA kernels cubinet compiles and launches, with or without a GPU."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--check] -- COMMAND ..."
    parser.add_argument(
        "--check", action="store_true", help="run on `cpu`, and find memory bugs and races"
    )
    parser.add_argument("command", metavar="COMMAND", nargs="+", help="such as: pytest -x")


def run(arguments: argparse.Namespace) -> None:
    from .._run.command import become

    become(arguments.command, check=arguments.check)
