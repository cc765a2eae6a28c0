"""Compile signatures of a kernel that lives in this process, with no project.

Every stage runs in a fork, so the process's own JIT and GPU context stay as they are. Numba's
errors and warnings surface as under the JIT, and other refusals as `BuildError`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._frontends.numba_cuda import live, tools
from .._model.architectures import Architecture, oldest_capability
from .._model.program import LoweredModule, Spec
from .._model.settings import ModuleSettings
from .build import Build
from .compilation import Module, compile_lowered


def compile_signature(
    dispatcher: Any, types: Sequence[Any], architectures: Sequence[Architecture]
) -> Module:
    """A module that holds one kernel: a `@cuda.jit` function, for these of Numba's types."""
    build = Build.prepare(tools(), architectures, jobs=1)
    capability = oldest_capability(build.architectures)
    spec = live.lower_signature(dispatcher, types, capability, build.cache, Path("/"))
    return compile_spec(spec, build)


def compile_spec(spec: Spec, build: Build) -> Module:
    """The stages after the front end."""
    return compile_lowered(ModuleSettings("kernels"), LoweredModule([spec], [], {}, []), build)
