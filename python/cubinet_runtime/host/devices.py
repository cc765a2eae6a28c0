"""List, describe and choose devices. The current device is that of the thread's context."""

from __future__ import annotations

import operator
import os
from collections import namedtuple
from contextlib import contextmanager
from functools import wraps

from .. import absent, driver
from ..contexts import OnDevice
from . import events, memory, places, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from contextlib import AbstractContextManager
    from typing import Any, Self, SupportsIndex

# The driver's number for each, and its value on the `cpu` architecture.
ATTRIBUTES = {
    "MAX_THREADS_PER_BLOCK": (1, 1024),
    "MAX_BLOCK_DIM_X": (2, 1024),
    "MAX_BLOCK_DIM_Y": (3, 1024),
    "MAX_BLOCK_DIM_Z": (4, 64),
    "MAX_GRID_DIM_X": (5, 2**31 - 1),
    "MAX_GRID_DIM_Y": (6, 65535),
    "MAX_GRID_DIM_Z": (7, 65535),
    "MAX_SHARED_MEMORY_PER_BLOCK": (8, 48 << 10),
    "TOTAL_CONSTANT_MEMORY": (9, 64 << 10),
    "WARP_SIZE": (10, 32),
    "MAX_PITCH": (11, 2**31 - 1),
    "MAX_REGISTERS_PER_BLOCK": (12, 65536),
    "CLOCK_RATE": (13, 0),
    "MULTIPROCESSOR_COUNT": (16, len(os.sched_getaffinity(0))),
    "KERNEL_EXEC_TIMEOUT": (17, 0),
    "INTEGRATED": (18, 1),
    "CAN_MAP_HOST_MEMORY": (19, 1),
    "COMPUTE_MODE": (20, 0),
    "CONCURRENT_KERNELS": (31, 0),
    "ECC_ENABLED": (32, 0),
    "PCI_BUS_ID": (33, 0),
    "PCI_DEVICE_ID": (34, 0),
    "TCC_DRIVER": (35, 0),
    "MEMORY_CLOCK_RATE": (36, 0),
    "GLOBAL_MEMORY_BUS_WIDTH": (37, 0),
    "L2_CACHE_SIZE": (38, 0),
    "MAX_THREADS_PER_MULTIPROCESSOR": (39, 1024),
    "ASYNC_ENGINE_COUNT": (40, 1),
    "UNIFIED_ADDRESSING": (41, 1),
    "PCI_DOMAIN_ID": (50, 0),
    "COMPUTE_CAPABILITY_MAJOR": (75, 7),
    "COMPUTE_CAPABILITY_MINOR": (76, 5),
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": (81, 48 << 10),
    "MAX_REGISTERS_PER_MULTIPROCESSOR": (82, 65536),
    "MANAGED_MEMORY": (83, 1),
    "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": (87, 2),
    "PAGEABLE_MEMORY_ACCESS": (88, 1),
    "CONCURRENT_MANAGED_ACCESS": (89, 1),
    "COOPERATIVE_LAUNCH": (95, 1),
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": (97, 48 << 10),
    "MAX_BLOCKS_PER_MULTIPROCESSOR": (106, 1),
}

MemoryInfo = namedtuple("MemoryInfo", ["free", "total"])


class Device:
    """A GPU, or the CPU in its place. It is the current device inside a `with` block.

    The driver's attributes go by their names: `device.MULTIPROCESSOR_COUNT`.
    """

    def __init__(self, ordinal: int, *, cpu: bool) -> None:
        self.id = ordinal
        self._cpu = cpu

    @property
    def name(self) -> str:
        return "CPU" if self._cpu else driver.device_name(self.id)

    @property
    def uuid(self) -> str:
        uuid = bytearray(16)
        if not self._cpu:
            driver.call("cuDeviceGetUuid_v2", uuid, self.id)
        groups = uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]
        return "-".join(["GPU", *(group.hex() for group in groups)])

    @property
    def compute_capability(self) -> tuple[int, int]:
        return self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR

    @property
    def supports_float16(self) -> bool:
        return self.compute_capability >= (5, 3)

    @property
    def supports_bfloat16(self) -> bool:
        return self._cpu or self.compute_capability >= (8, 0)

    @property
    def supports_fp8(self) -> bool:
        return self.compute_capability >= (8, 9)

    def reset(self) -> None:
        """Wait for the device and free what no array uses. See `close`."""
        Context(self).reset()

    def __getattr__(self, name: str) -> int:
        if name not in ATTRIBUTES:
            raise AttributeError(
                f"a device has no attribute {name!r}: see dir(device).", name=name, obj=self
            )
        number, on_cpu = ATTRIBUTES[name]
        return on_cpu if self._cpu else driver.get("cuDeviceGetAttribute", ..., number, self.id)

    def __dir__(self) -> list[str]:
        """What describes it."""
        return [name for name in (*super().__dir__(), *ATTRIBUTES) if name != "reset"]

    def __enter__(self) -> Self:
        if not self._cpu:
            driver.call("cuCtxPushCurrent_v2", self._context_handle())
        return self

    def __exit__(self, *_: object) -> None:
        if not self._cpu:
            driver.call("cuCtxPopCurrent_v2", ...)

    def __index__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.id, self._cpu) == (other.id, other._cpu)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<CUDA device {self.id} {self.name!r}>"

    def _context_handle(self) -> int:
        with OnDevice(self.id) as context:
            return context.handle


class DeviceList:
    """The visible devices. The driver is not asked until the list is used."""

    def __len__(self) -> int:
        return 1 if places.uses_cpu() else driver.device_count()

    def __iter__(self) -> Iterator[Device]:
        return (Device(ordinal, cpu=places.uses_cpu()) for ordinal in range(len(self)))

    def __getitem__(self, index: SupportsIndex) -> Device:
        if isinstance(index, slice):
            return list(self)[index]
        ordinal, count = operator.index(index), len(self)
        if not -count <= ordinal < count:
            raise IndexError(f"there is no device {ordinal}: this process sees {count}.")
        return Device(ordinal % count, cpu=places.uses_cpu())

    @property
    def lst(self) -> list[Device]:
        return list(self)

    @property
    def current(self) -> Device | None:
        """The current device, or None if the thread has none yet."""
        if places.uses_cpu() or driver.get("cuCtxGetCurrent", ...):
            return get_current_device()
        return None

    def __repr__(self) -> str:
        return repr(list(self))


class Context:
    """What libraries commonly ask of `current_context()`."""

    deallocations = memory.deallocations

    def __init__(self, device: Device) -> None:
        self.device = device

    def synchronize(self) -> None:
        with self.device:
            streams.synchronize()

    def reset(self) -> None:
        """Wait for the device and free what no array uses. See `close`."""
        self.synchronize()
        self.deallocations.clear()

    def defer_cleanup(self) -> AbstractContextManager[None]:
        return defer_cleanup()

    def create_stream(self) -> streams.Stream:
        with self.device:
            return streams.stream()

    def create_event(self, timing: bool = True) -> events.Event:
        with self.device:
            return events.event(timing)

    def get_default_stream(self) -> streams.Stream:
        return streams.default_stream()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self.device == other.device

    def __hash__(self) -> int:
        return hash(self.device)

    def __getattr__(self, name: str) -> object:
        raise absent.of_context(name)

    def get_memory_info(self) -> MemoryInfo:
        """The device's free and total memory, in bytes."""
        if self.device._cpu:
            page = os.sysconf("SC_PAGE_SIZE")
            return MemoryInfo(*(os.sysconf(f"SC_{n}PHYS_PAGES") * page for n in ("AV", "")))
        with self.device:
            return MemoryInfo(*driver.call("cuMemGetInfo_v2", ..., ...))


gpus = DeviceList()


def list_devices() -> DeviceList:
    return gpus


def get_current_device() -> Device:
    context = places.current()
    return Device(context.device if context else 0, cpu=context is None)


def select_device(device_id: SupportsIndex) -> Device:
    """Make a device current in this thread, for Numba, PyTorch and CuPy too."""
    device = gpus[device_id]
    if not device._cpu:
        driver.call("cuCtxSetCurrent", device._context_handle())
    return device


def current_context(devnum: SupportsIndex | None = None) -> Context:
    return Context(get_current_device() if devnum is None else select_device(devnum))


def require_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator: the thread gets a context, if it has none, before each call."""

    @wraps(function)
    def with_context(*args: Any, **kwargs: Any) -> Any:
        places.current()
        return function(*args, **kwargs)

    return with_context


def close() -> None:
    """Wait for the current device, free what no array uses, and leave the thread no context.

    Numba also destroys the context, and with it every library's arrays. Here they stay valid.
    """
    if device := gpus.current:
        device.reset()
    while not places.uses_cpu() and driver.get("cuCtxGetCurrent", ...):
        driver.call("cuCtxPopCurrent_v2", ...)


def defer_cleanup() -> AbstractContextManager[None]:
    """For a `with` block in which no memory is freed, since freeing waits for the device."""
    return memory.deallocations.disable()


def detect() -> bool:
    """Print a summary of the devices. Returns whether there is one."""
    print(f"Found {len(gpus)} CUDA devices")
    for device in gpus:
        print(f"id {device.id}    {device.name}    [SUPPORTED]")
        facts = {
            "Compute Capability": "{}.{}".format(*device.compute_capability),
            "PCI Device ID": device.PCI_DEVICE_ID,
            "PCI Bus ID": device.PCI_BUS_ID,
            "UUID": device.uuid,
            "Watchdog": "Enabled" if device.KERNEL_EXEC_TIMEOUT else "Disabled",
            "FP32/FP64 Performance Ratio": device.SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
        }
        print(*(f"{name:>32}: {fact}" for name, fact in facts.items()), sep="\n")
    print(f"Summary:\n\t{len(gpus)}/{len(gpus)} devices are supported")
    return len(gpus) > 0


def is_float16_supported() -> bool:
    return True


def is_bfloat16_supported() -> bool:
    return get_current_device().supports_bfloat16


def is_fp8_supported() -> bool:
    return get_current_device().supports_fp8


def profile_start() -> None:
    """Tell a profiler, such as `nsys --capture-range=cudaProfilerApi`, to start collecting."""
    if places.current():
        driver.call("cuProfilerStart")


def profile_stop() -> None:
    if places.current():
        driver.call("cuProfilerStop")


@contextmanager
def profiling() -> Iterator[None]:
    profile_start()
    try:
        yield
    finally:
        profile_stop()
