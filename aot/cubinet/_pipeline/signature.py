"""Compile one signature of a kernel that lives in this process, with no project."""

from collections.abc import Sequence
from typing import Any

from .._frontends.numba_cuda import live, tools
from .._model.architectures import Architecture, oldest_capability
from .._model.program import LoweredModule
from .._model.settings import ModuleSettings
from .build import Build
from .compilation import Module, compile_lowered


def compile_signature(
    dispatcher: Any,
    types: Sequence[Any],
    architectures: Sequence[Architecture],
    *,
    module: str = "kernels",
    name: str = "kernel",
) -> Module:
    """A module that holds one kernel, `name`: a `@cuda.jit` function for these of Numba's types.

    Every stage runs in a fork, so the process's own JIT and GPU context stay as they are.
    Numba's errors and warnings surface as under the JIT, and other refusals as `BuildError`.
    """
    build = Build.prepare(tools(), architectures, jobs=1)
    spec = live.lower_signature(dispatcher, types, oldest_capability(architectures), name)
    return compile_lowered(ModuleSettings(module), LoweredModule([spec], [], {}, []), build)
