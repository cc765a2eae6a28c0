"""Lower a kernel of the running process, in a fork, so that its own Numba stays as it is.

Call `patches.restore_row_stack` before importing this.
"""

import functools
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numba import cuda
from numba.cuda.core.compiler_lock import global_compiler_lock

from cubinet_runtime.jit import content

from ..._model import extents
from ..._model.program import Lowered, Spec
from ..._support import workers
from ..._support.cache import Cache
from ..._support.errors import BuildError, context
from ..._support.paths import Locations
from . import discovery, lowering, patches
from .cache_key import LoweredCache
from .patches import dispatcher
from .signatures import Signature

_Raised = tuple[type[Any], str]  # an error or a warning. Numba's own objects do not all pickle.


def install(kind: type[dispatcher.LiveDispatcher] = dispatcher.LiveDispatcher) -> None:
    """Call this before the program defines its kernels, to get the code that a build would give.

    Without it, a device function that the JIT has compiled already is taken as it is.
    """
    patches.type_binding_enums()
    dispatcher.install(kind)


def note(created: Any) -> None:
    """Call this for each new dispatcher, since Numba makes some of its own class."""
    dispatcher.alive.add(created)


def capabilities() -> list[tuple[int, int]]:
    """Those of the visible GPUs, oldest first. As under the JIT, the thread gets a context."""
    cuda.current_context()
    return sorted({tuple(gpu.compute_capability) for gpu in cuda.gpus})


def lower_signature(
    kernel: Any,
    types: Sequence[Any],
    capability: tuple[int, int],
    cache: Cache,
    root: Path,
    *,
    optimize: bool = True,
) -> Spec:
    """A spec with one signature, from the cache if nothing that decides its IR has changed."""
    locations, signature = Locations(root), Signature(tuple(types))
    name = re.sub(r"\W|^(?=\d)", "_", kernel.py_func.__name__.strip("<>")) or "kernel"
    with global_compiler_lock:  # so that no other thread is compiling at the moment of the fork
        spec = discovery.outline(name, kernel, locations)
        where = spec.where(signature.text)
        optimize = optimize and spec.declaration.optimize is not False
        request = lowering.Request(name, where, kernel, signature, optimize)
        kept = LoweredCache(cache, capability, locations)
        if (lowered := kept.get(request)) is None:
            outcome, warned = _lower_in_fork(request, capability, locations)
            if not isinstance(outcome, Lowered):
                raise outcome
            lowered = outcome
            if not warned:  # or the next run would not see the warning
                kept.put(request, lowered)
    with context(where):
        extents.check(spec.declaration, [each["name"] for each in spec.arguments], lowered.types)
    return replace(spec, signatures=[lowered])


def check_device_function(
    function: Any, types: Sequence[Any], returns: Any, capability: tuple[int, int], cache: Cache
) -> None:
    """Raise what compiling it would. Its code is not needed: each kernel lowers it anew."""
    locations, name = Locations(Path("/")), function.py_func.__name__
    request = lowering.Request(name, name, function, Signature(tuple(types), returns), False)
    with global_compiler_lock:
        kept = LoweredCache(cache, capability, locations)
        if kept.get(request) or kept.compiles(request):
            return
        outcome, warned = _lower_in_fork(request, capability, locations)
    if not isinstance(outcome, Lowered | BuildError):  # which is about exporting it to C
        raise outcome
    if not warned:
        kept.note_compiles(request)


def warn_of_changed_helpers(kernel: Any) -> None:
    """Numba compiles a helper once, with the values of that time. Here each kernel does it anew."""
    try:
        content.describe(kernel, portable=False)
    except content.ChangedError as error:
        message = f"{kernel.__name__}: {error}. It gets the new ones; Numba's JIT may keep the old."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    except content.OpaqueError:
        pass


def _lower_in_fork(
    request: lowering.Request, capability: tuple[int, int], locations: Locations
) -> tuple[Lowered | Exception, bool]:
    """The result or the error, and whether Numba has warned."""

    def lower() -> tuple[Lowered | _Raised, list[_Raised]]:
        with warnings.catch_warnings(record=True) as caught, patches.compiling_for(capability):
            outcome = _lower(request, locations)
        return outcome, [_raised(warning.message) for warning in caught]

    _warm_up(capability)
    task = workers.Task(request.where, lower)
    ((_, (outcome, caught)),) = workers.run([task], 1, tasks_per_worker=1)
    for category, message in caught:
        warnings.warn(category(message), stacklevel=2)
    if isinstance(outcome, Lowered):
        return outcome, bool(caught)
    kind, message = outcome
    return kind(message), bool(caught)


@functools.cache
def _warm_up(capability: tuple[int, int]) -> None:
    with patches.compiling_for(capability):
        lowering.warm_up()


def _lower(request: lowering.Request, locations: Locations) -> Lowered | _Raised:
    dispatcher.forget_compiled_helpers()
    # The hook runs them before each launch, which a wheel could not.
    request.dispatcher.targetoptions = {**request.dispatcher.targetoptions, "extensions": []}
    try:
        return lowering.lower(request, locations)
    except BuildError as error:
        return _raised(error.__cause__ or error)  # Numba's own error, where a build rewords it


def _raised(error: object) -> _Raised:
    kind = next(kind for kind in type(error).__mro__ if "<locals>" not in kind.__qualname__)
    return kind, str(error)
