"""Note where each kernel comes from: the module being imported, and the factories that return it.

Only a profile function sees what a function returns, and it slows all Python code down. So it is
set only from a kernel's creation until its factories have returned, and never while compiling.
"""

import contextlib
import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import cubinet
import cubinet_runtime
from cubinet_runtime.jit.content_toolchain import folders_of

_OURS = tuple(os.path.join(folder, "") for folder in (*cubinet.__path__, *cubinet_runtime.__path__))
_MAX_EVENTS = 200_000  # a function that works on for longer is taken to be no factory

Call = tuple[CodeType, dict[str, Any], dict[str, Any]]  # code, globals and locals


@dataclass
class Birth:
    home: dict[str, Any] | None = None  # the globals of the module that was being imported
    factories: list[Call] = field(default_factory=list)  # that returned it, from the innermost


class _Watch:
    """A profile function that follows new kernels out through the functions that return them."""

    def __init__(self) -> None:
        self.frames: dict[FrameType, list[Any]] = {}
        self.events = 0

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        self.events += 1
        if event == "return" and any(kernel is result for kernel in self.frames.pop(frame, ())):
            of(result).factories.append((frame.f_code, frame.f_globals, dict(frame.f_locals)))
            self.follow(frame.f_back, result)
        if not self.frames or self.events > _MAX_EVENTS:
            sys.setprofile(None)

    def follow(self, frame: FrameType | None, kernel: Any) -> None:
        if frame and frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # a function's
            self.frames.setdefault(frame, []).append(kernel)
            sys.setprofile(self)


def of(kernel: Any) -> Birth:
    birth: Birth = vars(kernel).setdefault("_cubinet_birth", Birth())
    return birth


def _is_machinery(frame: FrameType) -> bool:
    folders = *_OURS, *folders_of("numba"), *folders_of("numba.cuda")
    return frame.f_globals is vars(contextlib) or frame.f_code.co_filename.startswith(folders)


def note(kernel: Any) -> None:
    frames = [f for f in _stack() if not _is_machinery(f)]
    tops = (frame.f_globals for frame in frames if frame.f_code.co_name == "<module>")
    of(kernel).home = next((top for top in tops if "__spec__" in top), None)
    watch = sys.getprofile() or _Watch()
    if isinstance(watch, _Watch) and frames:  # a real profiler keeps its place
        watch.follow(frames[0], kernel)


def stop_watching() -> None:
    if isinstance(sys.getprofile(), _Watch):
        sys.setprofile(None)


@contextmanager
def unwatched() -> Iterator[None]:
    watch = sys.getprofile()
    stop_watching()
    try:
        yield
    finally:
        stop_watching()
        if isinstance(watch, _Watch):
            sys.setprofile(watch)


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back
