"""The one error that a build reports to its author, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class BuildError(Exception):
    """A mistake in the project or its environment. The text says where, and what to do."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or else all of them."""
    by_lower = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"The choices are: {', '.join(by_lower.values()) or 'none'}."


@contextmanager
def context(where: str) -> Iterator[None]:
    """Put `where` in front of a BuildError that passes through."""
    try:
        yield
    except BuildError as error:
        raise BuildError(f"{where}: {error}") from error.__cause__
