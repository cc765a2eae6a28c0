"""Lower a kernel of the running process, in a fork, so that its own Numba stays as it is.

`running` prepares the process for that.
"""

import functools
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numba.cuda.core.compiler_lock import global_compiler_lock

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

# An error or a warning, with its text and its notes. Numba's own objects do not all pickle.
_Raised = tuple[type[Any], str, tuple[str, ...]]


def lower_signature(
    kernel: Any,
    types: Sequence[Any],
    capability: tuple[int, int],
    cache: Cache,
    root: Path,
    *,
    optimize: bool = True,
    check: bool = False,
    warned: list[Warning] | None = None,
) -> Spec:
    """A spec with one signature, from the cache if nothing that decides its IR has changed.

    Numba's warnings are issued, and also added to `warned`.
    """
    locations, signature = Locations(root), Signature(tuple(types))
    name = re.sub(r"\W|^(?=\d)", "_", kernel.py_func.__name__.strip("<>")) or "kernel"
    with global_compiler_lock:  # so that no other thread is compiling at the moment of the fork
        spec = discovery.outline(name, kernel, locations)
        where = spec.where(signature.text)
        optimize = optimize and spec.declaration.optimize is not False
        request = lowering.Request(name, where, kernel, signature, optimize, check)
        kept = LoweredCache(cache, capability, locations)
        if (lowered := kept.get(request)) is None:
            outcome, caught = _lower_in_fork(request, capability, locations)
            if not isinstance(outcome, Lowered):
                raise outcome
            lowered = outcome
            if not caught:  # or the next run would not see the warning
                kept.put(request, lowered)
            if warned is not None:
                warned += caught
    with context(where):
        extents.check(spec.declaration, [each["name"] for each in spec.arguments], lowered.types)
    return replace(spec, signatures=[lowered])


def check_device_function(
    function: Any, types: Sequence[Any], returns: Any, capability: tuple[int, int]
) -> bool:
    """Raise what compiling it would. False if Numba warns. Each kernel lowers it anew."""
    name = function.py_func.__name__
    request = lowering.Request(name, name, function, Signature(tuple(types), returns), False)
    with global_compiler_lock:
        outcome, caught = _lower_in_fork(request, capability, Locations(Path("/")))
    if not isinstance(outcome, Lowered | BuildError):  # which is about exporting it to C
        raise outcome
    return not caught


def _lower_in_fork(
    request: lowering.Request, capability: tuple[int, int], locations: Locations
) -> tuple[Lowered | Exception, list[Warning]]:
    """The result or the error, and Numba's warnings."""

    def lower() -> tuple[Lowered | _Raised, list[_Raised]]:
        with warnings.catch_warnings(record=True) as caught, patches.compiling_for(capability):
            outcome = _lower(request, locations)
        return outcome, [_raised(warning.message) for warning in caught]

    _warm_up(capability)
    task = workers.Task(request.where, lower)
    ((_, (outcome, caught)),) = workers.run([task], 1, tasks_per_worker=1)
    issued = [category(message) for category, message, _ in caught]
    for warning in issued:
        warnings.warn(warning, stacklevel=2)
    if isinstance(outcome, Lowered):
        return outcome, issued
    kind, message, notes = outcome
    error = kind(message)
    for note in notes:
        error.add_note(note)
    return error, issued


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
        # Programs catch Numba's own error. The build's wording follows it, since it has a remedy.
        return _raised(error.__cause__, str(error)) if error.__cause__ else _raised(error)


def _raised(error: object, *notes: str) -> _Raised:
    kind = next(kind for kind in type(error).__mro__ if "<locals>" not in kind.__qualname__)
    return kind, str(error), notes
