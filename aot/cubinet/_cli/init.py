"""Add cubinet to a project, whatever its backend, or start one in an empty folder."""

import argparse

from .._support import console
from . import _options


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_project(parser)


def run(arguments: argparse.Namespace) -> None:
    from .._packaging import adoption

    terminal = console.console(stderr=False)
    for line in adoption.init(arguments.project):
        terminal.print(console.printable(line), soft_wrap=True)
