"""Events: points in a stream that the host or another stream can wait for, and can time."""

from __future__ import annotations

import struct
import time

from .. import driver, errors
from ..driver import Context
from . import memory, places, streams

_INVALID_HANDLE = 400


class Event(memory.Resource):
    """Make one with `event`. On the CPU, where work is done at once, it notes the time."""

    handle = 0

    def __init__(self, context: Context | None, timing: bool) -> None:
        self._context = context
        self._timing = timing
        self._recorded: float | None = None  # the host's time of it
        if context:
            self.handle = driver.get("cuEventCreate", ..., 0 if timing else streams.WITHOUT_TIMING)

    def record(self, stream: object = 0) -> None:
        """Mark the work so far on a stream of the context that the event was made in."""
        handle = streams.handle_of(stream)
        if self._context:
            with driver.Pushed(self._context.handle):
                driver.call("cuEventRecord", self.handle, handle)
        self._recorded = time.perf_counter()

    def wait(self, stream: object = 0) -> None:
        """Make later work on a stream wait for the marked work. The host does not wait."""
        handle = streams.handle_of(stream)
        if self._context and places.current():
            driver.call("cuStreamWaitEvent", handle, self.handle, 0)

    def synchronize(self) -> None:
        if self._context:
            driver.call("cuEventSynchronize", self.handle)

    def query(self) -> bool:
        """Whether the marked work is done."""
        return not self._context or streams.is_done("cuEventQuery", self.handle)

    def elapsed_time(self, evtend: Event) -> float:
        return event_elapsed_time(self, evtend)

    def release(self) -> None:
        if self._context and self.handle:
            memory.destroy(self._context, "cuEventDestroy_v2", self.handle)

    def __reduce__(self) -> str:
        raise TypeError("an event cannot be copied or pickled.")


def event(timing: bool = True) -> Event:
    """A new event on the current device. One without `timing` is cheaper to record."""
    return Event(places.current(), timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """The milliseconds between two events, whose marked work must be done."""
    start, end = evtstart._recorded, evtend._recorded
    if start is None or end is None or not (evtstart._timing and evtend._timing):
        raise errors.error(
            errors.CudaError,
            "The time between these events is not known.",
            "Make both with timing=True, and record both.",
            code=_INVALID_HANDLE,
            name="CUDA_ERROR_INVALID_HANDLE",
        )
    if not evtstart._context:
        return (end - start) * 1000
    milliseconds = bytearray(4)
    driver.call("cuEventElapsedTime", milliseconds, evtstart.handle, evtend.handle)
    return float(struct.unpack("f", milliseconds)[0])
