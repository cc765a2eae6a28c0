"""A build's warnings about wrong results, on standard error.

They are not Python's warnings, which test suites count or turn into errors.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress

from .._model.program import Advice
from .._support.console import printable

# Not `float64`, which is about speed: here each Python float among the arguments would cause it.
_TOPICS = ("unsigned", "mask", "raise")

_shown: set[object] = set()


def show(advice: Iterable[Advice]) -> None:
    """Once for each place, though several kernels or signatures may reach it."""
    for note in advice:
        places = {(note.cause, note.file, line) for line in note.lines}
        if note.topic in _TOPICS and not places <= _shown:
            _shown.update(places)
            text = printable(f"warning: {note.file}:{note.line}: {note.message}\n")
            with suppress(AttributeError, OSError, ValueError):  # the program may have closed it
                sys.stderr.write(text)
