"""Tell the frames of Python's library and of the compiler from the author's."""

import functools
import os
import sys
import sysconfig
from types import FrameType

from cubinet_runtime.jit import content
from cubinet_runtime.jit.content_toolchain import folders_of


def is_machinery(frame: FrameType) -> bool:
    """Whether a frame runs Python's library or the compiler, which probe any object they meet."""
    file = frame.f_globals.get("__file__")
    if not isinstance(file, str):
        return frame.f_code.co_filename.startswith("<frozen ")
    return holds_machinery(file)


def holds_machinery(file: str) -> bool:
    ours = os.path.join(os.path.dirname(content.__file__), "")
    probes = (*folders_of("numba"), *folders_of("numba.cuda"), ours)
    backport = getattr(sys.modules.get("typing_extensions"), "__file__", None)
    return file.startswith(probes) or file == backport or in_standard_library(file)


@functools.cache
def in_standard_library(file: str) -> bool:
    """Its folder may also hold that of the installed packages."""
    first = os.path.relpath(file, sysconfig.get_path("stdlib")).split(os.sep)[0]
    return first.removesuffix(".py") in sys.stdlib_module_names
