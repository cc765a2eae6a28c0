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

__all__ = [
    "CudaError",
    "DriverNotFoundError",
    "DriverTooOldError",
    "FallbackWarning",
    "ForkError",
    "NoDeviceError",
    "NoImageError",
    "UnavailableError",
    "is_available",
    "preload",
]


def is_available() -> bool:
    """Whether there is a working driver with a GPU. Starts the driver, but makes no context."""
    try:
        return _driver.device_count() > 0
    except CudaError:
        return False


def preload(*kernels: _Kernel, device: int | None = None) -> None:
    """Load `kernels`, by default all in the module, onto `device`, by default the current one.

    A first launch would do that too, but it can wait for the GPU and can fail.
    """
    from .info import load_all

    load_all(kernels, device)
