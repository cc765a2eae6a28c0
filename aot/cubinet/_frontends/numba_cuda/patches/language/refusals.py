"""Errors whose text is complete: it names the cause, and says what to write."""

from typing import Any

from numba.cuda.core import errors

# Numba wraps an error in the text of others, so `compile_errors` looks for these in the result.
raised: list[str] = []


def refusal(message: str, loc: Any = None) -> Exception:
    raised.append(message)
    error: Exception = errors.TypingError(message, loc=loc)
    return error
