"""Where new arrays and streams go: into the thread's context, or with `cpu` into host memory."""

from .. import _native, routing
from ..driver import Context

HOST = -1  # as a device number

_means_gpu: str | None = None  # a value of CUBINET_DEVICE under which the GPU was chosen


def uses_cpu() -> bool:
    return routing.uses_cpu(routing.served)


def current() -> Context | None:
    """The thread's context, or None on the CPU.

    A thread without one gets the primary context of device 0 and keeps it, as under Numba.
    """
    global _means_gpu
    if (setting := _native.device_setting()) != _means_gpu:
        if uses_cpu():
            return None
        _means_gpu = setting
    context: Context = _native.enter_device(-1)[0]
    return context
