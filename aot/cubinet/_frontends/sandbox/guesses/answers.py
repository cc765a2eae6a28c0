"""The answers that a build makes up when the author's code needs a real value from a stub.

Each is noted here, and alternatives.py repeats the import with the other answers.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from ...._support.errors import BuildError
from ..machinery import is_machinery

Answer = TypeVar("Answer")
Position = tuple[str, int]

_FRONT_ENDS = f"{Path(__file__).parents[2]}/"
_MAX_REPEATS = 100_000
# These compare and hash annotations and attributes for their own books.
_INTROSPECTION = ("typing", "typing_extensions", "inspect", "dataclasses", "abc", "warnings")


@dataclass(frozen=True)
class Guess:
    question: str  # the expression, such as "torch.cuda.is_available()"
    reason: str  # why the build lacks the answer
    position: Position
    chosen: int
    choices: int
    complete: bool  # the choices are all that a real machine could answer


answers: dict[str, int] = {}  # which choice to take, where it is not the first
made: dict[str, Guess] = {}
handed_over: dict[int, tuple[Any, Position]] = {}  # what calls of stubs might have changed
users: set[tuple[str, str]] = set()  # each stub that was used, with the package that used it
accidents: list[str] = []  # failures of the import that say nothing about a real machine
_repeats: Counter[str] = Counter()
_sealed = False


def ask(question: str, reason: str, choices: Sequence[Answer], *, complete: bool) -> Answer:
    frame = caller()
    if frame.f_globals.get("__name__") in _INTROSPECTION and is_machinery(frame):
        return choices[0]
    if _sealed:
        raise BuildError(f"compiled code would depend on {question}, but {reason}.")
    _repeats[question] += 1
    if _repeats[question] > _MAX_REPEATS:
        raise RecursionError(f"this loop waits for {question} to change, but {reason}")
    chosen = answers.get(question, 0)
    made.setdefault(
        question, Guess(question, reason, position(frame), chosen, len(choices), complete)
    )
    return choices[chosen]


def note_use(label: str, frame: FrameType) -> None:
    if not is_machinery(frame):
        users.add((label, str(frame.f_globals.get("__name__")).partition(".")[0]))


def note_failure(question: str, reason: str, frame: FrameType) -> None:
    """An error that a real machine would not raise is an answer too, if the author catches it."""
    if not _sealed:
        made.setdefault(question, Guess(question, reason, position(frame), 0, 1, False))


def seal() -> None:
    """The import is over. Nothing checks a later guess, so it is an error."""
    global _sealed
    _sealed = True


def caller() -> FrameType:
    """The innermost frame outside the front end."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_FRONT_ENDS):
        frame = frame.f_back
    return frame


def position(frame: FrameType) -> Position:
    return frame.f_code.co_filename, frame.f_lineno
