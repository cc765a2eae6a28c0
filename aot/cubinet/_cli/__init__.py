"""The `cubinet` command. Each subcommand is a module here, with `configure` and `run`."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from .. import __version__
from .._support import console


def main(argv: Sequence[str] | None = None) -> None:
    with console.exit_on_error():  # Ctrl-C may come while a command is still being imported
        arguments = _parse(argv)
        arguments.run(arguments)


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cubinet", description="Compile Numba CUDA kernels ahead of time."
    )
    parser.add_argument("--version", action="version", version=f"cubinet {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    names = [each.name for each in pkgutil.iter_modules(__path__) if not each.name.startswith("_")]
    named = (sys.argv[1:] if argv is None else argv)[:1]  # the others take time to import
    for name in [name for name in names if name in named] or names:
        command = importlib.import_module(f"{__name__}.{name}")
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        own.set_defaults(run=command.run)
        command.configure(own)
    return parser.parse_args(argv)
