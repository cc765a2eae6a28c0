"""The provider that compiles whatever a dispatcher needs, as a build would.

Each finished kernel is kept in the build cache under the dispatcher's content. So a warm run loads
neither the pipeline nor NVIDIA's compilers.
"""

import functools
import hashlib
import pickle
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubinet_runtime import _native
from cubinet_runtime.jit import hook
from cubinet_runtime.kernel import Kernel

from .._frontends.numba_cuda import content_key, running, tools
from .._frontends.numba_cuda.patches import exported, host_api
from .._model.export import declaration_of
from .._model.sightings import Case
from .._model.wishes import is_forced
from .._support import cuda_paths
from .._support.cache import Cache, digest
from .._support.errors import BuildError
from .._support.paths import Locations
from . import advice, loading, observers
from .first_values import Watch

if TYPE_CHECKING:
    from .stages import Stages


class Compiler:
    """A `Provider` of the run time's hook. Installed wheels are asked before it."""

    created = staticmethod(running.note)

    def __init__(self, root: Path, *, on_cpu: bool) -> None:
        self._root = root  # messages give paths from here
        self._on_cpu = on_cpu
        self._check = _native.checked  # the code must suit the launcher
        self._specs: weakref.WeakKeyDictionary[Kernel, bytes] = weakref.WeakKeyDictionary()
        self._watches: weakref.WeakKeyDictionary[Kernel, Watch] = weakref.WeakKeyDictionary()
        self._refusal = ""  # why `kernel_for` has passed last

    def install(self) -> None:
        dispatcher_class = exported.dispatcher_class(self.kernel_with, Kernel)
        dispatcher_class.check_device = self._check_device
        running.install(dispatcher_class)
        if self._on_cpu:
            host_api.install(loading.host_api())
        hook.add(self, last=True)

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

    def launching(self, kernel: Kernel, arguments: tuple[Any, ...]) -> tuple[Kernel, bool]:
        if watch := self._watches.get(kernel):
            with suppress(BuildError):  # the kernel works as it is
                return watch.launching(kernel, arguments)
        return kernel, False

    def ptx_for(self, kernel: Kernel) -> bytes:
        spec = self._specs[kernel]
        key = digest("ptx", self._capabilities, hashlib.sha256(spec).hexdigest())
        return self._cache.fetch(key, lambda: self._stages.ptx(pickle.loads(spec)))

    def kernel_with(self, dispatcher: Any, signatures: Sequence[tuple[Any, ...]]) -> Kernel:
        """A kernel with one signature for each tuple of Numba's types."""
        running.warn_of_changed_helpers(dispatcher)
        tell = functools.partial(observers.tell, dispatcher)
        key = None if observers.present() else self._key(dispatcher, list(signatures))
        packed: loading.Packed | None = self._cache.get(key) if key else None
        if packed is None:
            packed, lasting = self._stages.compile(dispatcher, signatures, tell)
            if key := key if lasting else None:
                self._cache.put(key, packed)
        advice.show(packed.advice)
        home = dispatcher.py_func.__module__ or "__main__"
        kernel = self._load(packed, home)
        if observers.wants_kernels():  # they must keep the kernel that they were told of
            observers.tell_kernel(dispatcher, signatures, pickle.loads(packed.spec), kernel)
        elif len(signatures) == 1 and "loop_bounds" in kernel._entry["signatures"][0]:
            # Those who check or watch a kernel gain nothing from a second compilation.
            pays = is_forced() or not (self._check or observers.present())
            again = functools.partial(self._specialised, packed.spec, key, home) if pays else None
            self._watches[kernel] = Watch(weakref.ref(dispatcher), signatures[0], again)
        return kernel

    def _specialised(self, pickled: bytes, key: str | None, home: str, case: Case) -> Kernel:
        def make() -> loading.Packed:
            spec = pickle.loads(pickled)
            lowered = replace(spec.signatures[0], seen=[case])
            return self._stages.pack(replace(spec, signatures=[lowered]))

        return self._load(self._cache.fetch(digest(key, case), make) if key else make(), home)

    def _load(self, packed: loading.Packed, home: str) -> Kernel:
        kernel = loading.kernel_of(packed, home)
        self._specs[kernel] = packed.spec
        return kernel

    def _check_device(self, function: Any, types: tuple[Any, ...], returns: Any) -> None:
        key = self._key(function, ["compiles", types, returns])
        if key and self._cache.get(key):
            return
        if self._stages.check_device(function, types, returns) and key:
            self._cache.put(key, True)

    def _key(self, dispatcher: Any, request: list[object]) -> str | None:
        keys = content_key.keys_of(dispatcher, request, Locations(self._root), quotes=self._check)
        if keys is None:
            return None
        declared, function = declaration_of(dispatcher), dispatcher.py_func
        declared = declared and replace(declared, signatures=(), types={})
        target = self._capabilities, self._check
        return digest(keys[1], target, declared, function.__name__, function.__doc__)

    @functools.cached_property
    def _capabilities(self) -> list[tuple[int, int]]:
        return [] if self._on_cpu else running.capabilities()

    @functools.cached_property
    def _cache(self) -> Cache:
        """Its salt knows NVIDIA's compilers by their files, since asking them takes long."""
        files = {name: (path, path.stat()) for name, path in cuda_paths.files().items()}
        stamps = {name: f"{path} {s.st_size} {s.st_mtime_ns}" for name, (path, s) in files.items()}
        return Cache.open(
            {**tools(), **stamps, "environment": sys.prefix, "forced": str(is_forced())}
        )

    @functools.cached_property
    def _stages(self) -> "Stages":
        from .stages import Stages

        return Stages(self._capabilities, self._root, check=self._check)
