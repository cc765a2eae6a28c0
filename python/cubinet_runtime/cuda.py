"""Everything that is not a kernel: errors, loading ahead of time, and the host API."""

from . import driver as _driver
from .errors import (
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
    from .host.array import DeviceNDArray
    from .host.creation import (
        as_cuda_array,
        device_array,
        device_array_like,
        from_cuda_array_interface,
        is_cuda_array,
        pinned_array,
        pinned_array_like,
        to_device,
    )
    from .host.devices import current_context, get_current_device, gpus, list_devices, select_device
    from .host.random import create_xoroshiro128p_states, init_xoroshiro128p_states
    from .host.streams import default_stream, external_stream, stream, synchronize
else:

    def __getattr__(name):
        """The host API loads at its first use, so a module that only launches never pays for it."""
        from importlib import import_module

        if name == "random":
            return import_module(".host.random", __package__)
        # In this order, a name loads little that it does not need, and NumPy last.
        for part in ("streams", "creation", "devices", "random") if name in __all__ else ():
            names = vars(import_module(f".host.{part}", __package__))
            if name in names:
                return names[name]
        raise AttributeError(f"module 'cuda' has no attribute {name!r}")


__all__ = [
    "CudaError",
    "DeviceNDArray",
    "DriverNotFoundError",
    "DriverTooOldError",
    "FallbackWarning",
    "ForkError",
    "NoDeviceError",
    "NoImageError",
    "UnavailableError",
    "as_cuda_array",
    "create_xoroshiro128p_states",
    "current_context",
    "default_stream",
    "device_array",
    "device_array_like",
    "external_stream",
    "from_cuda_array_interface",
    "get_current_device",
    "gpus",
    "init_xoroshiro128p_states",
    "is_available",
    "is_cuda_array",
    "list_devices",
    "pinned_array",
    "pinned_array_like",
    "preload",
    "random",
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


def preload(*kernels: _Kernel, device: int | None = None) -> None:
    """Load `kernels`, by default all in the module, onto `device`, by default the current one.

    A first launch would do that too, but it can wait for the GPU and can fail.
    """
    from .info import load_all

    for kernel in kernels:
        if not isinstance(kernel, _Kernel):
            raise TypeError(f"preload() takes this module's kernels, not {kernel!r}.")
    load_all(kernels, device)
