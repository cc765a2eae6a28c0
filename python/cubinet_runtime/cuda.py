"""Everything that is not a kernel: errors, loading ahead of time, and the host API."""

from . import driver as _driver
from .errors import (
    CheckError,
    CudaError,
    DriverNotFoundError,
    DriverTooOldError,
    FallbackWarning,
    ForkError,
    NoDeviceError,
    NoImageError,
    UnavailableError,
)
from .kernel import Kernel as _Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .host import random
    from .host.aliases import cudadrv, devicearray
    from .host.array import DeviceNDArray
    from .host.creation import (
        as_cuda_array,
        device_array,
        device_array_like,
        from_cuda_array_interface,
        is_cuda_array,
        to_device,
    )
    from .host.devices import (
        MemoryInfo,
        close,
        current_context,
        defer_cleanup,
        detect,
        get_current_device,
        gpus,
        is_bfloat16_supported,
        is_float16_supported,
        is_fp8_supported,
        list_devices,
        profile_start,
        profile_stop,
        profiling,
        require_context,
        select_device,
    )
    from .host.events import event, event_elapsed_time
    from .host.hints import In, InOut, Out
    from .host.mapping import (
        managed_array,
        mapped,
        mapped_array,
        mapped_array_like,
        pinned,
        pinned_array,
        pinned_array_like,
    )
    from .host.random import create_xoroshiro128p_states, init_xoroshiro128p_states
    from .host.streams import (
        default_stream,
        external_stream,
        legacy_default_stream,
        per_thread_default_stream,
        stream,
        synchronize,
    )
else:

    def __getattr__(name):
        """The host API loads at its first use, so a module that only launches never pays for it."""
        from importlib import import_module

        if name == "random":
            return import_module(".host.random", __package__)
        for part in _PARTS if name in __all__ else ():
            names = vars(import_module(f".host.{part}", __package__))
            if name in names:
                return names[name]
        raise import_module(".absent", __package__).name(name)


# In this order, a name loads little that it does not need, and NumPy last.
_PARTS = "hints", "streams", "creation", "events", "devices", "mapping", "aliases", "random"

# Numba's names for the errors.
CudaAPIError = CudaDriverError = CudaRuntimeError = CudaError
CudaSupportError = UnavailableError

__all__ = [
    "CheckError",
    "CudaAPIError",
    "CudaDriverError",
    "CudaError",
    "CudaRuntimeError",
    "CudaSupportError",
    "DeviceNDArray",
    "DriverNotFoundError",
    "DriverTooOldError",
    "FallbackWarning",
    "ForkError",
    "In",
    "InOut",
    "MemoryInfo",
    "NoDeviceError",
    "NoImageError",
    "Out",
    "UnavailableError",
    "as_cuda_array",
    "close",
    "create_xoroshiro128p_states",
    "cuda_error",
    "cudadrv",
    "current_context",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "devicearray",
    "event",
    "event_elapsed_time",
    "external_stream",
    "from_cuda_array_interface",
    "get_current_device",
    "gpus",
    "init_xoroshiro128p_states",
    "is_available",
    "is_bfloat16_supported",
    "is_cuda_array",
    "is_float16_supported",
    "is_fp8_supported",
    "legacy_default_stream",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "preload",
    "profile_start",
    "profile_stop",
    "profiling",
    "random",
    "replace_jit",
    "require_context",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
]


def is_available() -> bool:
    """Whether there is a working driver with a GPU. Starts the driver, but makes no context.

    With CUBINET_DEVICE=cpu: whether the module was built for the `cpu` architecture.
    """
    from . import routing

    if routing.forced_device() == "cpu":
        return "cpu" in routing.served.bundle.index["architectures"]
    try:
        return _driver.device_count() > 0
    except CudaError:
        return False


def cuda_error() -> str | None:
    """Why `is_available` is false, or None."""
    if is_available():
        return None
    try:
        _driver.device_count()
    except CudaError as error:
        return str(error)
    return "There is no device that this module can run on."


def replace_jit() -> None:
    """From now on, give `numba.cuda` this module's kernels wherever it would compile the same."""
    from . import routing
    from .jit import serving

    serving.start(routing.served)


def preload(*kernels: _Kernel, device: int | None = None) -> None:
    """Load `kernels`, by default all in the module, onto `device`, by default the current one.

    A first launch would do that too, but it can wait for the GPU and can fail.
    """
    from .info import load_all

    for kernel in kernels:
        if not isinstance(kernel, _Kernel):
            raise TypeError(f"preload() takes this module's kernels, not {kernel!r}.")
    load_all(kernels, device)
