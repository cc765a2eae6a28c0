"""Streams, and the order between them."""

from __future__ import annotations

import operator

from .. import driver
from ..contexts import Context, OnDevice
from . import memory, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

LEGACY, _PER_THREAD = 1, 2
_NON_BLOCKING = 1
_WITHOUT_TIMING = 2


class Stream(memory.Resource):
    """A queue of work on one device. Make one with `stream` or `external_stream`."""

    def __init__(self, handle: int, context: Context | None, *, external: bool) -> None:
        self.handle = handle
        self.external = external
        self._context = context

    def synchronize(self) -> None:
        """Wait for all work on the stream."""
        if self._context:
            with OnDevice(self._context.device if self.handle > _PER_THREAD else None):
                driver.call("cuStreamSynchronize", self.handle)

    def auto_synchronize(self) -> _Synchronizing:
        """For a `with` block that ends by waiting for the stream."""
        return _Synchronizing(self)

    def release(self) -> None:
        if self._context and not self.external:  # the driver lets its queued work finish
            memory.destroy(self._context, "cuStreamDestroy_v2", self.handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def __int__(self) -> int:
        return self.handle

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> str:
        raise TypeError("a stream cannot be copied or pickled.")

    def __repr__(self) -> str:
        return f"<{'External ' * self.external}CUDA stream {self.handle}>"


class _Synchronizing(driver.Undoing):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def __enter__(self) -> Stream:
        return self._stream

    def undo(self) -> None:
        self._stream.synchronize()


def stream() -> Stream:
    """A new stream on the current device. As in Numba, it is ordered with the default stream."""
    context = places.current()
    handle = driver.get("cuStreamCreate", ..., 0) if context else 0
    return Stream(handle, context, external=False)


def external_stream(ptr: int) -> Stream:
    """Use another library's stream, by its handle. That library must keep it alive."""
    if not isinstance(ptr, int):
        raise TypeError(f"a stream's handle is an int, not {type(ptr).__name__}.")
    return Stream(handle_of(ptr), places.current(), external=True)


def default_stream() -> Stream:
    return external_stream(0)


def synchronize() -> None:
    """Wait for all work on the current device."""
    if places.current():
        driver.call("cuCtxSynchronize")


def handle_of(given: Any) -> int:
    """The handle of anything that a launch takes as its stream. 0 stands for none."""
    if type(given) is int:
        handle = given
    elif hasattr(given, "__cuda_stream__"):
        handle = given.__cuda_stream__()[1]
    else:
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", 0 if given is None else given))
    if isinstance(handle, bool) or not hasattr(handle, "__index__"):
        raise TypeError(f"expected a stream or its handle, not {given!r}.")
    if not 0 <= handle < 2**63 - 1:
        raise ValueError(f"{handle} is not the handle of a stream.")
    return operator.index(handle)


def order(first: int, then: int) -> None:
    """Make later work on `then` wait for the work so far on `first`. The host does not wait."""
    low, high = sorted((first or LEGACY, then or LEGACY))
    # A graph runs later, so it has no order with streams outside its capture.
    if low == high or driver.is_capturing(first) or driver.is_capturing(then):
        return
    if low == LEGACY and not driver.get("cuStreamGetFlags", high, ...) & _NON_BLOCKING:
        return  # the driver orders these, and an event would hold up every other such stream
    event = driver.get("cuEventCreate", ..., _WITHOUT_TIMING)
    try:
        driver.call("cuEventRecord", event, first)
        driver.call("cuStreamWaitEvent", then, event, 0)
    finally:
        driver.call("cuEventDestroy_v2", event)
