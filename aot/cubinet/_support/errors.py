"""The one error that a build reports to its author, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class BuildError(Exception):
    """A mistake in the project or its environment. The text says where, and what to do."""

    status = 1  # with which the command exits


class Failures:
    """The errors of several kernels or modules, so that one run reports them all."""

    def __init__(self) -> None:
        self._messages: dict[str, list[str]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._messages

    def add(self, name: str, error: BuildError) -> None:
        self._messages.setdefault(name, []).append(str(error))

    def pardon(self, name: str) -> str:
        """Forget the errors of `name`, and return the first."""
        return self._messages.pop(name)[0]

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        """Note a BuildError, and go on after the block."""
        try:
            yield
        except BuildError as error:
            self.add(name, error)

    def check(self, what: str = "kernels", rest: object = None) -> None:
        """Raise the first error of each. `rest` is what was made of the others."""
        texts = [
            first + (f"\n{len(more)} more of its signatures or images failed." if more else "")
            for _, (first, *more) in sorted(self._messages.items())
        ]
        if len(texts) > 1:
            texts.append(f"{len(texts)} {what} failed: {', '.join(sorted(self._messages))}.")
        if texts:
            error = PartialError("\n\n".join(texts))
            error.failures, error.rest = self, rest
            raise error


class PartialError(BuildError):
    """Some kernels have failed. A caller may go on with the `rest`, to find more that fail."""

    failures: Failures
    rest: Any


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
