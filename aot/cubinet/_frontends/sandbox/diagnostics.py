"""Cut an error of the author's code down to what the author needs."""

import linecache
import re
import traceback

from ..._support.errors import BuildError
from ..._support.paths import Locations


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
    position = innermost(frames, locations)
    if position is None:
        return BuildError(f"cannot load {what}: {problem}")
    return error_at(position, f"cannot load {what}: {problem}", locations)


def innermost(frames: list[tuple[str, int]], locations: Locations) -> tuple[str, int] | None:
    """The last frame in the project, or failing that the last outside Numba and cubinet."""
    foreign = [
        frame
        for frame in frames
        if not re.search(r"^<|/(numba|numba_cuda|importlib|cubinet/_\w+)[/.]|contextlib", frame[0])
    ]
    candidates = [frame for frame in foreign if locations.in_project(frame[0])] or foreign
    return candidates[-1] if candidates else None


def error_at(position: tuple[str, int], message: str, locations: Locations) -> BuildError:
    """An error that names a file and line, and quotes that line."""
    (file, line), source = position, linecache.getline(*position).strip()
    quote = f"\n  {line} | {source}" if source else ""
    return BuildError(f"{locations.portable(file)}:{line}: {message}{quote}")
