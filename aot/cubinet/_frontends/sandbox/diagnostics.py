"""Cut Numba's and Python's errors down to what the author needs."""

import linecache
import re
import textwrap
import traceback

from ..._support.errors import BuildError
from ..._support.paths import Locations

_MAX_LINES = 10
_POSITION = re.compile(r'File "([^"]+)", line (\d+)')
_RAISED_FROM = re.compile(r" Raised from (.+) \((\d+)\)$", re.MULTILINE)
_NOISE = re.compile(
    r"\s*((\w+: )?Failed in .* pipeline|During:|Pass name:|raised from|There are \d+ candidate"
    r"|- Of which|(Overload \w+|Type Restricted Function in) function|With argument\(s\)"
    r"|No match\.|Rejected as|$)"
)


def import_problem(error: BaseException) -> tuple[str, str]:
    """What went wrong, and what to do about it."""
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}", ""
    if type(error).__name__ in ("CudaSupportError", "CudaDriverError", "CudaAPIError"):
        return (
            "this line needs a GPU, and a build uses none",
            ". A kernel cannot capture a device array either: make it at run time, and pass it "
            "as an argument.",
        )
    hint = ". Add it to build-system.requires, or to 'stub' if no kernel needs it."
    return f"{type(error).__name__}: {error}", hint * isinstance(error, ModuleNotFoundError)


def is_accident(error: BaseException) -> bool:
    """Whether the build's environment may be the cause, and not a guard or an undefined name."""
    if error.__context__ and is_accident(error.__context__):
        return True
    if isinstance(error, ModuleNotFoundError | OSError) or type(error).__name__.startswith("Cuda"):
        return True
    frames = traceback.extract_tb(error.__traceback__)
    guard = re.search(r"\b(raise|assert)\b", frames[-1].line or "") if frames else None
    return not (guard or isinstance(error, NameError | AttributeError | ImportError | SystemExit))


def import_failure(error: BaseException, what: str, locations: Locations) -> BuildError:
    frames = [(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 0))
    problem = "".join(import_problem(error))
    position = _innermost(frames, locations)
    if position is None:
        return BuildError(f"cannot load {what}: {problem}")
    return BuildError(
        f"{_at(position, locations)}: cannot load {what}: {problem}{_quote(position)}"
    )


def compile_failure(
    error: Exception, function: str, definition: tuple[str, int], locations: Locations
) -> BuildError:
    """`function` is the kernel's name with its signature, and `definition` its file and line."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    # Numba reports a callee's error first, then each call that led to it.
    named = [*_POSITION.findall(text), *_RAISED_FROM.findall(text)]
    position = (
        _innermost([(file, int(line)) for file, line in reversed(named)], locations)
        or _innermost(_positions_at_work(error), locations)
        or definition
    )
    told = _RAISED_FROM.sub("", _POSITION.split(text)[0]).splitlines()
    lines = dict.fromkeys(line.strip() for line in told if not _NOISE.match(line))
    reason = "\n".join([*lines][:_MAX_LINES]) or type(error).__name__
    return BuildError(
        f"{_at(position, locations)}: {function} does not compile:\n"
        f"{textwrap.indent(reason, '  ')}{_quote(position)}"
    )


def _positions_at_work(error: Exception) -> list[tuple[str, int]]:
    """The statements that Numba was typing. A call that fits no overload names none itself."""
    held = (
        getattr(frame.f_locals.get(name), "loc", None)
        for frame, _ in traceback.walk_tb(error.__traceback__)
        for name in ("constraint", "inst")
    )
    return [(loc.filename, loc.line) for loc in held if loc is not None and loc.line]


def _innermost(frames: list[tuple[str, int]], locations: Locations) -> tuple[str, int] | None:
    """The last frame in the project, or failing that the last outside Numba and cubinet."""
    foreign = [
        frame
        for frame in frames
        if not re.search(r"^<|/(numba|numba_cuda|importlib|cubinet/_\w+)[/.]|contextlib", frame[0])
    ]
    candidates = [frame for frame in foreign if locations.in_project(frame[0])] or foreign
    return candidates[-1] if candidates else None


def _at(position: tuple[str, int], locations: Locations) -> str:
    return f"{locations.portable(position[0])}:{position[1]}"


def _quote(position: tuple[str, int]) -> str:
    source = linecache.getline(*position).strip()
    return f"\n  {position[1]} | {source}" if source else ""
