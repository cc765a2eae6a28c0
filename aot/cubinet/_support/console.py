"""What a build tells its author. All of it goes to the standard error stream."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .errors import BuildError

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = True) -> "Console":
    """A console that prints names and paths as they are."""
    from rich.console import Console  # slow, and `cubinet run` usually prints nothing

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except (BuildError, OSError) as error:
        _say("error", "bold red", str(error))
        raise SystemExit(error.status if isinstance(error, BuildError) else 1) from None
    except MemoryError:
        _say("error", "bold red", "there is not enough memory.")
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def warn(message: str) -> None:
    _say("warning", "bold yellow", message)


def _say(label: str, style: str, message: str) -> None:
    terminal = console()
    terminal.print(f"{label}: ", style=style, end="")
    terminal.print(printable(message), soft_wrap=True)
