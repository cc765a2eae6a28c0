"""Cut Numba's errors down to what the author needs."""

import os
import re
import textwrap
import traceback

from numba.core.errors import NumbaError

from ..._support.errors import BuildError
from ..._support.paths import Locations
from ..sandbox.diagnostics import error_at, innermost
from . import remedies
from .patches.language import refusals

_MAX_LINES = 10
_POSITION = re.compile(r'File "([^"]+)", line (\d+)')
_RAISED_FROM = re.compile(r" Raised from (.+) \((\d+)\)$", re.MULTILINE)
_REPR = re.compile(r"(?:Function|Module)\(<(?:built-in )?\w+ '?([\w.]+).*?>\)|<ufunc '(\w+)'>")
_NOISE = re.compile(
    r"\s*((\w+: )?Failed in .* pipeline|During:|Pass name:|raised from|There are \d+ candidate"
    r"|- Of which|(Overload \w+|Type Restricted Function in) function|With argument\(s\)"
    r"|No match\.|Rejected as|$)"
)


def compile_failure(
    error: Exception, function: str, definition: tuple[str, int], locations: Locations
) -> BuildError:
    """`function` is the kernel's name with its signature, and `definition` its file and line."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    # Numba reports a callee's error first, then each call that led to it.
    named = [*_POSITION.findall(text), *_RAISED_FROM.findall(text)]
    # It names files from the working directory.
    frames = [(os.path.abspath(file), int(line)) for file, line in named if file[0] != "<"]
    position = (
        innermost(frames[::-1], locations)
        or innermost(_positions_at_work(error), locations)
        or definition
    )
    told = _RAISED_FROM.sub("", _POSITION.split(text)[0]).splitlines()
    lines = [*dict.fromkeys(_plain(line) for line in told if not _NOISE.match(line))]
    if not isinstance(error, NumbaError):  # its text may be no more than a key that was missed
        lines[:1] = [f"Numba stops here with {type(error).__name__}: {''.join(lines[:1])}"]
    own = [each for each in refusals.raised if each in text]
    reason = "\n".join(own[-1:] or remedies.explained(text, lines[:_MAX_LINES]))
    message = f"{function} does not compile:\n{textwrap.indent(reason, '  ')}"
    return error_at(position, message, locations)


def _plain(line: str) -> str:
    """With the name of a function or a module in place of its `repr`."""
    return _REPR.sub(lambda found: found[1] or found[2], line.strip())


def _positions_at_work(error: Exception) -> list[tuple[str, int]]:
    """The statements that Numba was typing. A call that fits no overload names none itself."""
    held = (
        getattr(frame.f_locals.get(name), "loc", None)
        for frame, _ in traceback.walk_tb(error.__traceback__)
        for name in ("constraint", "inst", "stmt")
    )
    return [(loc.filename, loc.line) for loc in held if loc is not None and loc.line]
