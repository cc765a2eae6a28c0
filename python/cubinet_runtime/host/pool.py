"""Lend device memory to arrays, and reuse it without waiting for the GPU.

Every launch and copy is ordered with its arrays' own stream. So a block that one array has
dropped can serve the next array of that stream at once: the new work queues behind the old.

That fails for a block which escapes its stream, as by an export to another library. Such a block
goes back to the driver, whose free waits. And if it is a reused one, the work of its earlier life
must first be done, or be ordered before its new stream.
"""

from __future__ import annotations

import sys

from .. import _native, driver
from ..contexts import Context, OnDevice
from . import graphs, memory, streams
from .memory import deallocations
from .streams import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_NOT_CAPTURED = [0, 0]  # the status, and the answer
_SMALLEST = 512
_LARGEST_STEP = 2 << 20  # a page of the GPU


def rounded(size: int) -> int:
    """The next of eight sizes between two powers of two, so that similar arrays share blocks."""
    if size <= 8 * _SMALLEST:
        return size + -size % _SMALLEST
    return size + -size % min(1 << size.bit_length() - 4, _LARGEST_STEP)


class Lease:
    """One array's use of a block, which its views share."""

    __slots__ = ("_context", "_handle", "_reused", "_shelf", "_size", "_stream", "address")

    def __init__(self, context: Context, size: int, stream: object, handle: int) -> None:
        self.address = 0
        self._context = context
        self._size = size = rounded(size)
        self._stream = stream  # it may own the handle
        self._handle = handle
        self._shelf: memory.Shelf | None = None  # where it returns to, unless it has escaped
        self._reused = False
        captured = False
        if handle <= streams.LEGACY:
            if len(context.siblings) == 1:  # else it may meet another context's legacy stream
                self._shelf = context, 0, size
        elif _native.call("cuStreamIsCapturing", handle, ...) != _NOT_CAPTURED:
            captured = driver.is_capturing(handle)  # which raises what went wrong, if anything did
        elif type(stream) is Stream and stream._id:
            self._shelf = context, stream._id, size
        elif handle != streams.PER_THREAD:
            self._shelf = context, driver.get("cuStreamGetId", handle, ...), size

        if self._shelf:
            try:
                self.address = deallocations.shelves[self._shelf].pop()
            except LookupError:
                deallocations.note_miss(self._shelf)
            else:
                deallocations.shelved -= size
                self._reused = True
                return
        self._allocate()
        if captured:
            graphs.keep(handle, self)

    def _allocate(self) -> None:
        """A free waits for its own context only, so the block is made in that of its stream."""
        if self._handle > streams.PER_THREAD:
            with driver.Pushed(streams.context_of(self._handle)), OnDevice() as owner:
                if owner is not self._context and owner.device == self._context.device:
                    self._context, self._shelf = owner, None
        with driver.Pushed(self._context.handle):
            self.address = memory.allocate("cuMemAlloc_v2", self._size)

    def escape(self) -> None:
        """It is used where its stream will not wait, though that use waits for its stream."""
        self._shelf = None

    def move_to(self, stream: int) -> None:
        """It is used on another stream, with no order between the two."""
        if stream != self._handle:
            self._shelf = None
            if self._reused:
                with OnDevice(self._context.device):
                    streams.order(self._handle, stream)

    def expose(self) -> None:
        """Its address goes to someone who may not know about streams at all."""
        self._shelf = None
        if self._reused:
            with OnDevice(self._context.device), driver.CaptureRelaxed():
                if not driver.is_capturing(self._handle):
                    driver.call("cuStreamSynchronize", self._handle)
                    self._reused = False

    def capture_in(self, stream: int) -> None:
        """It is used by the graph that `stream` is being captured into."""
        graphs.keep(stream, self)
        if self._reused:
            # A capture forbids every wait for the legacy stream but the one that a free makes.
            with driver.Pushed(self._context.handle), driver.CaptureRelaxed():
                driver.call("cuMemFree_v2", driver.get("cuMemAlloc_v2", ..., 1))
            self._reused = False

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if is_finalizing() or not self.address:
            return
        try:
            if type(stream := self._stream) is Stream and stream._is_captured():
                graphs.keep(self._handle, self._successor())
            elif self._shelf and (self._shelf[1] or len(self._context.siblings) == 1):
                deallocations.shelve(self._shelf, self.address)
            else:
                deallocations.add(self._context, "cuMemFree_v2", self.address, self._size)
        except RuntimeError:
            pass  # after a fork or a failed kernel; the next call that can raise reports it

    def _successor(self) -> Lease:
        """A lease of the same block, which goes to the driver when it ends."""
        other = object.__new__(Lease)
        other.address, other._context, other._size = self.address, self._context, self._size
        other._stream = other._shelf = None
        return other
