"""Prepare the Numba of a running program for `live`, which takes much longer to import.

Call `patches.restore_row_stack` before importing this.
"""

import warnings
from typing import Any

from numba import cuda

from cubinet_runtime.jit import content

from . import patches
from .patches import dispatcher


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


def warn_of_changed_helpers(kernel: Any) -> None:
    """Numba compiles a helper once, with the values of that time. Here each kernel does it anew."""
    try:
        content.describe(kernel, portable=False)
    except content.ChangedError as error:
        message = f"{kernel.__name__}: {error}. It gets the new ones; Numba's JIT may keep the old."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    except content.OpaqueError:
        pass
