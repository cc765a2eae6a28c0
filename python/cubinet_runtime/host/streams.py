"""Streams, and the order between them."""

from __future__ import annotations

import operator

from .. import _native, driver, elements
from ..contexts import Context, OnDevice
from . import memory, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Future
    from collections.abc import Callable
    from typing import Any, Self

LEGACY, PER_THREAD = 1, 2
NOT_READY = 600
_DEFAULT_NAMES = "Default", "Legacy default", "Per-thread default"
_NON_BLOCKING = 1
WITHOUT_TIMING = 2
_NOT_SUPPORTED = 801


class Stream(memory.Resource):
    """A queue of work on one device. Make one with `stream` or `external_stream`."""

    def __init__(self, handle: int, context: Context | None, *, external: bool) -> None:
        self.handle = handle
        self.external = external
        self._context = context
        # The driver's, if the stream is ours. Unlike a handle, it is never reused.
        self._id = driver.get("cuStreamGetId", handle, ...) if context and not external else 0

    def synchronize(self) -> None:
        """Wait for all work on the stream."""
        if self._context:
            with self._entered():
                driver.call("cuStreamSynchronize", self.handle)

    def query(self) -> bool:
        """Whether all work on the stream is done."""
        if not self._context:
            return True
        with self._entered():
            return is_done("cuStreamQuery", self.handle)

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        """Call `callback(stream, status, arg)` after the work so far, and before later work.

        On a GPU it runs in a thread of the driver's, and must make no CUDA call.
        """
        from . import callbacks

        if not self._context:
            return callbacks.run(callback, self, 0, arg)
        with self._entered():
            return callbacks.enqueue(self.handle, callback, self, arg)

    def async_done(self) -> Future[Stream]:
        """A future that gives the stream once its work so far is done."""
        import asyncio

        loop = asyncio.get_running_loop()
        future: Future[Stream] = loop.create_future()

        def resolve(status: int) -> None:
            if future.done():
                return
            try:
                driver.check("cuStreamAddCallback", status)
            except RuntimeError as error:
                future.set_exception(error)
            else:
                future.set_result(self)

        self.add_callback(lambda _, status, __: loop.call_soon_threadsafe(resolve, status))
        return future

    def auto_synchronize(self) -> _Synchronizing:
        """For a `with` block that ends by waiting for the stream."""
        return _Synchronizing(self)

    def release(self) -> None:
        if self._context and not self.external:  # the driver lets its queued work finish
            memory.destroy(self._context, "cuStreamDestroy_v2", self.handle)

    def _is_captured(self) -> bool:
        """False unless the stream is ours and its context lives: else the handle may be stale."""
        context = self._context
        return bool(
            self._id
            and context
            and _native.call("cuCtxGetId", context.handle, ...) == [0, context.id]
            and _native.call("cuStreamIsCapturing", self.handle, ...)[1]
        )

    def _entered(self) -> OnDevice:
        """A default stream is that of whichever device is current."""
        assert self._context
        return OnDevice(self._context.device if self.handle > PER_THREAD else None)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def __int__(self) -> int:
        return self.handle

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> str:
        raise TypeError("a stream cannot be copied or pickled.")

    def __repr__(self) -> str:
        if self.external and self.handle <= PER_THREAD:
            return f"<{_DEFAULT_NAMES[self.handle]} CUDA stream>"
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


def legacy_default_stream() -> Stream:
    return external_stream(LEGACY)


def per_thread_default_stream() -> Stream:
    """The default stream of whichever thread uses it."""
    return external_stream(PER_THREAD)


def synchronize() -> None:
    """Wait for all work on the current device."""
    if places.current():
        driver.call("cuCtxSynchronize")


def handle_of(given: Any) -> int:
    """The handle of anything that a launch takes as its stream. 0 stands for none."""
    handle: Any
    if type(given) is Stream:
        return given.handle
    if type(given) is int:
        handle = given
    elif (handle := elements.stream_handle(given)) is None:
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", 0 if given is None else given))
    if isinstance(handle, bool) or not hasattr(handle, "__index__"):
        raise TypeError(f"expected a stream or its handle, not {given!r}.")
    if not 0 <= handle < 2**63 - 1:
        raise ValueError(f"{handle} is not the handle of a stream.")
    return operator.index(handle)


def is_done(query: str, handle: int) -> bool:
    (status,) = _native.call(query, handle)
    if status != NOT_READY:
        driver.check(query, status)
    return not status


def _is_blocking(handle: int) -> bool:
    """Whether the driver orders it with the legacy stream. Asking ends a capture of the stream."""
    return not driver.get("cuStreamGetFlags", handle, ...) & _NON_BLOCKING


def is_captured(handle: int) -> bool:
    """The legacy stream never is, and asking is an error while a blocking stream is."""
    return handle > LEGACY and driver.is_capturing(handle)


def context_of(handle: int) -> int:
    """The handle of a stream's context. For a default stream, that is the current one."""
    if handle > PER_THREAD:
        status, context = _native.call("cuStreamGetCtx", handle, ...)
        if status != _NOT_SUPPORTED:  # see find_owner in native/cuda/contexts.c
            driver.check("cuStreamGetCtx", status)
            return context
    return driver.get("cuCtxGetCurrent", ...)


def order(first: int, then: int) -> None:
    """Make later work on `then` wait for the work so far on `first`. The host does not wait."""
    low, high = sorted((first or LEGACY, then or LEGACY))
    # A graph runs later, so it has no order with streams outside its capture.
    if low == high or is_captured(first) or is_captured(then):
        return
    context = context_of(first)
    if low == LEGACY and _is_blocking(high) and context == context_of(then):
        return  # the driver orders these, and an event would hold up every other such stream
    with driver.Pushed(context):  # an event is recorded in its own context, but any can wait for it
        event = driver.get("cuEventCreate", ..., WITHOUT_TIMING)
    try:
        with driver.Pushed(context):
            driver.call("cuEventRecord", event, first)
        driver.call("cuStreamWaitEvent", then, event, 0)
    finally:
        driver.call("cuEventDestroy_v2", event)
