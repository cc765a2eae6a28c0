"""Cut an error of the author's code down to what the author needs."""

import linecache
import re
import sys
import traceback
from pathlib import Path

from cubinet_runtime.jit.content_toolchain import folders_of, from_toolchain

from ..._support.errors import BuildError
from ..._support.paths import Locations
from .machinery import holds_machinery

NOT_MLIR = (
    "it is written for numba-cuda-mlir, and cubinet compiles only numba-cuda's kernels. "
    "Write `from numba import cuda` in place of `from numba_cuda_mlir import cuda`."
)
_MLIR = "numba_cuda_mlir"
_TOOL = f"{Path(__file__).parents[2]}/"


def import_problem(error: BaseException) -> tuple[str, str]:
    """What went wrong, and what to do about it."""
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}", ""
    files = (frame.filename for frame in traceback.extract_tb(error.__traceback__))
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if missing == _MLIR or any(file.startswith(folders_of(_MLIR)) for file in files):
        return NOT_MLIR.removesuffix("."), "."
    if _is_drivers(error):
        return (
            "this line needs a GPU, and a build uses none",
            ". A kernel cannot capture a device array either: make it at run time, and pass it "
            "as an argument.",
        )
    hint = ". Add it to build-system.requires, or to 'stub' if no kernel needs it."
    return f"{type(error).__name__}: {error}", hint * isinstance(error, ModuleNotFoundError)


def belongs_to_mlir(kind: type) -> bool:
    files = (getattr(sys.modules.get(base.__module__), "__file__", None) for base in kind.__mro__)
    return any(file and file.startswith(folders_of(_MLIR)) for file in files)


def _is_drivers(error: BaseException) -> bool:
    """Whether it is one of the compiler's errors about CUDA, and not of the author's making."""
    kind = type(error)
    return kind.__name__.startswith("Cuda") and from_toolchain(kind)


def is_accident(error: BaseException) -> bool:
    """Whether the build's environment may be the cause, and not a guard or an undefined name."""
    if error.__context__ and is_accident(error.__context__):
        return True
    if isinstance(error, ModuleNotFoundError | OSError) or _is_drivers(error):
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
        (file, line)
        for file, line in frames
        if not (file.startswith(("<", _TOOL, *folders_of(_MLIR))) or holds_machinery(file))
    ]
    candidates = [frame for frame in foreign if locations.in_project(frame[0])] or foreign
    return candidates[-1] if candidates else None


def error_at(position: tuple[str, int], message: str, locations: Locations) -> BuildError:
    """An error that names a file and line, and quotes that line."""
    (file, line), source = position, linecache.getline(*position).strip()
    quote = f"\n  {line} | {source}" if source else ""
    return BuildError(f"{locations.portable(file)}:{line}: {message}{quote}")
