"""The provider that compiles whatever a dispatcher needs, as a build would."""

import functools
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cubinet_runtime.jit import hook
from cubinet_runtime.kernel import Kernel

from .._frontends.numba_cuda import live, tools
from .._frontends.numba_cuda.patches import exported, host_api
from .._model.architectures import CPU, Architecture, oldest_capability
from .._model.program import Spec
from .._pipeline import signature
from .._pipeline.build import Build
from .._support.errors import BuildError
from .._targets.cuda import compilers
from . import loading, observers


class Compiler:
    """A `Provider` of the run time's hook. Installed wheels are asked before it."""

    def __init__(self, root: Path, *, on_cpu: bool) -> None:
        self._root = root  # messages give paths from here
        self._on_cpu = on_cpu
        self._specs: weakref.WeakKeyDictionary[Kernel, Spec] = weakref.WeakKeyDictionary()
        self._refusal = ""  # why `kernel_for` has passed last

    def install(self) -> None:
        dispatcher_class = exported.dispatcher_class(self.kernel_with, Kernel)
        dispatcher_class.check_device = self._check_device
        live.install(dispatcher_class)
        if self._on_cpu:
            host_api.install(loading.host_api())
        hook.add(self, last=True)

    created = staticmethod(live.note)

    def kernel_for(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> Kernel | None:
        try:
            return self.kernel_with(dispatcher, [argtypes])
        except BuildError as error:
            if self._on_cpu:
                raise
            self._refusal = f"cubinet cannot compile it: {error}"
            return None

    def why_not(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> str:
        return self._refusal

    def ptx_for(self, kernel: Kernel) -> bytes:
        oldest = Architecture("compute", max(self._build.architectures[0].number, 75))
        build = replace(self._build, architectures=(oldest,))
        module = signature.compile_spec(self._specs[kernel], build)
        (entry,) = module.manifest["kernels"].values()
        return module.code[entry["signatures"][0]["variants"][-1]["images"][0]["sha256"]]

    def kernel_with(self, dispatcher: Any, signatures: Sequence[tuple[Any, ...]]) -> Kernel:
        """A kernel with one signature for each tuple of Numba's types."""
        live.warn_of_changed_helpers(dispatcher)
        specs = []
        for types in signatures:
            specs.append(signature.lower(dispatcher, types, self._build, root=self._root))
            observers.tell(dispatcher, types, specs[-1])
        spec = replace(specs[0], signatures=[each.signatures[0] for each in specs])
        module = signature.compile_spec(spec, self._build)
        kernel = loading.kernel_of(module, dispatcher.py_func.__module__ or "__main__")
        if not self._on_cpu:
            self._specs[kernel] = spec
        return kernel

    def _check_device(self, function: Any, types: tuple[Any, ...], returns: Any) -> None:
        capability = oldest_capability(self._build.architectures)
        live.check_device_function(function, types, returns, capability, self._build.cache)

    @functools.cached_property
    def _build(self) -> Build:
        listed = [CPU] if self._on_cpu else list(map(_architecture, live.capabilities()))
        return Build.prepare(tools(), listed, jobs=1)


def _architecture(capability: tuple[int, int]) -> Architecture:
    """A cubin, or for a GPU that is newer than the toolkit, the newest PTX."""
    number, known = 10 * capability[0] + capability[1], compilers.toolkit().architectures
    if number in known or number < min(known):
        return Architecture("sm", number)
    return Architecture("compute", max(each for each in known if each < number))
