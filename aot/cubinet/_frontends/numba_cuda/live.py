"""Lower a kernel of the running process, in a fork, so that its own Numba stays as it is.

Call `patches.restore_row_stack` before importing this.
"""

import functools
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numba.cuda.core.compiler_lock import global_compiler_lock

from ..._model import extents
from ..._model.program import Spec
from ..._support import workers
from ..._support.errors import BuildError, context
from ..._support.paths import Locations
from . import discovery, lowering, patches
from .patches import dispatcher
from .signatures import Signature

_Raised = tuple[type[Any], str]  # an error or a warning. Numba's own objects do not all pickle.


def install() -> None:
    """Call this before the program defines its kernels, to get the code that a build would give.

    Without it, a device function that the JIT has compiled already is taken as it is.
    """
    patches.type_binding_enums()
    dispatcher.install(dispatcher.LiveDispatcher)


def lower_signature(
    kernel: Any, types: Sequence[Any], capability: tuple[int, int], name: str
) -> Spec:
    """A spec with one signature. `kernel` needs only a `py_func` and `targetoptions`."""

    def lower() -> tuple[Spec | _Raised, list[_Raised]]:
        with warnings.catch_warnings(record=True) as caught, patches.compiling_for(capability):
            outcome = _lower(kernel, Signature(tuple(types)), name)
        return outcome, [_raised(warning.message) for warning in caught]

    task = workers.Task(kernel.py_func.__qualname__, lower)
    with global_compiler_lock:  # so that no other thread is compiling at the moment of the fork
        _warm_up(capability)
        ((_, (outcome, caught)),) = workers.run([task], 1, tasks_per_worker=1)
    for category, message in caught:
        warnings.warn(category(message), stacklevel=2)
    if isinstance(outcome, Spec):
        return outcome
    kind, message = outcome
    raise kind(message)


@functools.cache
def _warm_up(capability: tuple[int, int]) -> None:
    with patches.compiling_for(capability):
        lowering.warm_up()


def _lower(kernel: Any, signature: Signature, name: str) -> Spec | _Raised:
    dispatcher.forget_compiled_helpers()
    locations = Locations(Path("/"))
    try:
        spec = discovery.outline(name, kernel, locations)
        where, optimize = spec.where(signature.text), spec.declaration.optimize is not False
        request = lowering.Request(name, where, kernel, signature, optimize)
        lowered = lowering.lower(request, locations)
        with context(where):
            extents.check(spec.declaration, [a["name"] for a in spec.arguments], lowered.types)
    except BuildError as error:
        return _raised(error.__cause__ or error)  # Numba's own error, where a build rewords it
    return replace(spec, signatures=[lowered])


def _raised(error: object) -> _Raised:
    kind = next(kind for kind in type(error).__mro__ if "<locals>" not in kind.__qualname__)
    return kind, str(error)
