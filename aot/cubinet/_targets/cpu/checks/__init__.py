"""Make a kernel tell the checker of native/check/ what it does, for `--check`.

sites     number each statement together with the calls that lead to it
calls     turn the front end's marks into calls of the checker
helpers   are what those calls go to
words     settle the commonest loads and stores with no call
shuffles  follow the values that come from absent lanes
"""

import json

from ...._ir.module import Module
from ..machine import Machine
from . import calls, shuffles
from .sites import Sites
from .words import define as complete

__all__ = ["complete", "instrument"]


def instrument(module: Module, source: str, machine: Machine) -> Module:
    """`source` is the program's `sites`."""
    return shuffles.follow(calls.insert(module, Sites(module, json.loads(source))), machine)
