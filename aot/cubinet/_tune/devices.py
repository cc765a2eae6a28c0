"""Memory and a clock, where a launch runs. All work on a GPU goes to the launch's own stream."""

import ctypes
import mmap
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from cubinet_runtime import driver, images

from .launches import Launch, Untimed

_LEGACY_STREAM, _L2_BYTES = 1, 38
_SHARE_OF_FREE = 0.8  # the rest is for the command's other threads, and for loading code


class Device(Protocol):
    name: str
    architecture: str
    ordinal: int  # as a `View` takes it
    stream: int
    multiprocessors: int  # 0 where a launch of any size may be remapped
    identity: str  # the same in all processes that share it; a file can have this name

    def allocate(self, size: int) -> int:
        """An address that is good until the `with` block of `device_of` ends."""

    def copy(self, to: int, source: int, size: int) -> None: ...
    def fetch(self, address: int, size: int) -> bytearray: ...
    def wait(self) -> None: ...
    def microseconds(self, run: Callable[[], object]) -> float: ...


@contextmanager
def device_of(launch: Launch) -> Iterator[Device]:
    with ExitStack() as stack:
        yield _Gpu(launch, stack) if launch.context else _Cpu(stack)


def is_captured(launch: Launch) -> bool:
    """Whether it goes into a graph, so that nothing runs now and nothing else may be enqueued."""
    return bool(launch.context) and driver.is_capturing(launch.stream or _LEGACY_STREAM)


def _check_room(size: int, free: int) -> None:
    if size > _SHARE_OF_FREE * free:
        raise Untimed(
            f"copies of what it writes need {size >> 20} MiB more, and {free >> 20} MiB are free"
        )


class _Cpu:
    name = architecture = "cpu"
    ordinal, stream, multiprocessors = -1, 0, 0

    def __init__(self, stack: ExitStack) -> None:
        self.identity = os.uname().nodename.encode().hex()
        self._held: list[mmap.mmap] = []
        stack.callback(self._held.clear)

    def allocate(self, size: int) -> int:
        with open("/proc/meminfo") as lines:
            free = next(int(line.split()[1]) for line in lines if line.startswith("MemAvailable"))
        _check_room(size, free << 10)
        self._held.append(mmap.mmap(-1, size))
        return ctypes.addressof(ctypes.c_char.from_buffer(self._held[-1]))

    def copy(self, to: int, source: int, size: int) -> None:
        ctypes.memmove(to, source, size)

    def fetch(self, address: int, size: int) -> bytearray:
        return bytearray((ctypes.c_char * size).from_address(address))

    def wait(self) -> None:
        pass

    def microseconds(self, run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1e6


class _Gpu:
    def __init__(self, launch: Launch, stack: ExitStack) -> None:
        context, self._stack = launch.context, stack
        self.ordinal: int = context.device
        self.name = driver.device_name(self.ordinal)
        self.architecture = images.architecture_of(context.capability)
        self.stream = launch.stream or _LEGACY_STREAM
        self.multiprocessors: int = context.multiprocessors()
        driver.call("cuDeviceGetUuid_v2", uuid := bytearray(16), self.ordinal)
        self.identity = uuid.hex()
        self._cache: int = context.attribute(_L2_BYTES)
        self._sweep: tuple[int, int] | None = None
        stack.enter_context(driver.CaptureRelaxed())  # another stream may be captured
        self._events = [self._event(), self._event()]

    def _event(self) -> int:
        event = driver.get("cuEventCreate", ..., 0)
        self._stack.callback(driver.call, "cuEventDestroy_v2", event)
        return event

    def _free_bytes(self) -> int:
        return driver.get("cuMemGetInfo_v2", ..., ...)

    def allocate(self, size: int) -> int:
        _check_room(size, self._free_bytes())
        address = driver.get("cuMemAlloc_v2", ..., size)
        self._stack.callback(driver.call, "cuMemFree_v2", address)
        self._stack.callback(self.wait)
        return address

    def copy(self, to: int, source: int, size: int) -> None:
        driver.call("cuMemcpyAsync", to, source, size, self.stream)

    def fetch(self, address: int, size: int) -> bytearray:
        driver.call("cuMemcpyDtoHAsync_v2", data := bytearray(size), address, size, self.stream)
        self.wait()
        return data

    def wait(self) -> None:
        driver.call("cuStreamSynchronize", self.stream)

    def microseconds(self, run: Callable[[], object]) -> float:
        """Filling a buffer comes first. That gives each contender the same, cold cache, and keeps
        the GPU busy until the launch is queued, so that the host's work is not timed."""
        if self._sweep is None:
            size = max(1, min(4 * self._cache, self._free_bytes() // 2))
            self._sweep = self.allocate(size), size
        (address, size), (start, end) = self._sweep, self._events
        driver.call("cuMemsetD8Async", address, 0, size, self.stream)
        driver.call("cuEventRecord", start, self.stream)
        run()
        driver.call("cuEventRecord", end, self.stream)
        driver.call("cuEventSynchronize", end)
        driver.call("cuEventElapsedTime", elapsed := bytearray(4), start, end)
        return float(struct.unpack("f", elapsed)[0]) * 1e3
