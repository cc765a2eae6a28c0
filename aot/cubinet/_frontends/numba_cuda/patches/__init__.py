"""Every change that cubinet makes to Numba's private names, each with its reason.

This file    lets Numba import, and compile with no GPU
dispatcher   keeps `@cuda.jit(signature)` from compiling at import
extension_values freezes what that kernel's overloads and intrinsics read
fake_device  answers what the author's code asks about the GPU
host_api     stands in for the GPU's memory, under `cubinet run`
exported     gives a live kernel what `cubinet.export` declares
observers    look on while Numba lowers a kernel
markers      make Numba emit what the optimiser expands
checks       make Numba emit what the checker needs, under `--check`
numbers      corrects Numba's arithmetic, conversions and intrinsics
long_functions keep the time to lower a function in proportion to its length
launch_hooks tell `cubinet record` of each launch

The others import `numba.cuda`, so they come after `restore_row_stack`.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...._support.patches import replaced


@dataclass(frozen=True)
class TargetDevice:
    """Stands for the GPU when Numba asks what it compiles for."""

    compute_capability: tuple[int, int]


def import_numba() -> None:
    """Import `numba.cuda` for a build, before anything else does."""
    restore_row_stack()
    _ignore_config_file()
    type_binding_enums()


def restore_row_stack() -> None:
    """numba-cuda registers an overload of `np.row_stack`, which NumPy 2.5 removed."""
    if "row_stack" not in vars(np):
        vars(np)["row_stack"] = np.vstack


def type_binding_enums() -> None:
    """Let a kernel name an enum of cuda-bindings, such as `cudaRoundMode`.

    Newer releases build them on an enum class of their own, whose module has moved between
    releases, and numba-cuda recognises it in one place only.
    """
    from cuda.bindings.runtime import cudaRoundMode
    from numba.cuda import types
    from numba.cuda.typing.typeof import typeof_impl

    base = cudaRoundMode.__base__
    if base.__module__ != "enum":
        typeof_impl.register(type(base), lambda kind, _: types.IntEnumClass(kind, types.int64))
        typeof_impl.register(base, lambda item, _: types.IntEnumMember(type(item), types.int64))


def _ignore_config_file() -> None:
    """Numba rereads `.numba_config.yaml` of the working directory before each compilation."""
    from numba.core.errors import NumbaInvalidConfigWarning, NumbaPerformanceWarning

    import numba.cuda.core.config  # noqa: F401  # isort: skip

    for name in ("numba.core.config", "numba.cuda.core.config"):
        vars(sys.modules[name])["_config_fname"] = ""
    # They are about the JIT's own launches and link step.
    warnings.simplefilter("ignore", NumbaPerformanceWarning)
    warnings.simplefilter("ignore", NumbaInvalidConfigWarning)


@contextmanager
def compiling_for(capability: tuple[int, int]) -> Iterator[None]:
    """Compiling a device function asks for the current GPU, even when the caller names a target."""
    from numba.cuda import compiler, decorators, dispatcher

    # Between sm_60 and sm_75 Numba differs only in its fast tanh, which the `cuda` target can undo.
    device = TargetDevice(max(capability, (7, 5)) if capability >= (6, 0) else capability)
    with (
        replaced(dispatcher, "get_current_device", lambda: device),
        replaced(compiler, "get_current_device", lambda: device),
        # The check starts nvJitLink for each decorator. The build has found it already.
        replaced(decorators, "_have_nvjitlink", lambda: True),
    ):
        yield
