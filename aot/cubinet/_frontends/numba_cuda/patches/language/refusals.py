"""Errors whose text is complete: it names the cause, and says what to write."""

from typing import Any

from numba.core import errors as numba_errors
from numba.cuda.core import errors

# Numba wraps an error in the text of others, so `compile_errors` looks for these in the result.
raised: list[str] = []


class TypingError(errors.TypingError, numba_errors.TypingError):  # type: ignore[misc]
    """The JIT raises either of these classes, so a program may catch either."""


def refusal(message: str, loc: Any = None) -> Exception:
    raised.append(message)
    return TypingError(message, loc=loc)
