"""Own blocks of memory, and free them when no queued work can be using them.

The driver's free waits for all work on the device, whichever library queued it on whichever
stream. That is what makes it safe, and also slow, so small blocks are freed in batches.
"""

from __future__ import annotations

import sys

from .. import _native, driver
from ..driver import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_PENDING_BLOCKS = 32
MAX_PENDING_BYTES = 64 << 20

_OUT_OF_MEMORY = 2
_PORTABLE = 1  # pinned for every context
_HOST_ALIGNMENT = 256  # as on a GPU


def destroy(context: Context, function: str, handle: int) -> None:
    """Give something back to the driver, unless it has gone with its context."""
    if _native.call("cuCtxGetId", context.handle, ...) != [0, context.id]:
        return
    driver.call("cuCtxPushCurrent_v2", context.handle)
    try:
        with driver.CaptureRelaxed():
            driver.call(function, handle)
    finally:
        driver.call("cuCtxPopCurrent_v2", ...)


class Deallocations:
    """The blocks that no array uses any more. Safe from any thread, and from a destructor."""

    def __init__(self) -> None:
        self._pending: list[tuple[Context, str, int, int]] = []

    def add(self, context: Context, function: str, address: int, size: int) -> None:
        self._pending.append((context, function, address, size))
        total = sum(block[3] for block in self._pending)
        if len(self) > MAX_PENDING_BLOCKS or total > MAX_PENDING_BYTES:
            self.clear()

    def clear(self) -> None:
        """Free them now."""
        while True:
            try:
                context, function, address, _ = self._pending.pop()
            except IndexError:
                return
            destroy(context, function, address)

    def __len__(self) -> int:
        return len(self._pending)


deallocations = Deallocations()


class Resource:
    """Something of the driver's that is given back when its last reference goes."""

    def release(self) -> None:
        raise NotImplementedError

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        try:
            if not is_finalizing():
                self.release()
        except RuntimeError:
            pass  # after a fork or a failed kernel; the next call that can raise reports it


class Block(Resource):
    """Device memory, pinned host memory, or without a context ordinary host memory."""

    address = 0
    _free: tuple[Context, str] | None = None

    def __init__(self, context: Context | None, size: int, *, pinned: bool = False) -> None:
        self.size = size
        if context is None:
            self._storage = bytearray(size + _HOST_ALIGNMENT)
            start = _native.address_of(self._storage)
            self.address = start + -start % _HOST_ALIGNMENT
        elif pinned:
            self.address = _allocate("cuMemHostAlloc", size, _PORTABLE)
            self._free = context, "cuMemFreeHost"
        elif size:
            self.address = _allocate("cuMemAlloc_v2", size)
            self._free = context, "cuMemFree_v2"

    @property
    def __array_interface__(self) -> dict[str, object]:
        return {
            "shape": (self.size,),
            "typestr": "|u1",
            "data": (self.address, False),
            "version": 3,
        }

    def release(self) -> None:
        if self._free:
            deallocations.add(*self._free, self.address, self.size)


def _allocate(function: str, size: int, *flags: int) -> int:
    with driver.CaptureRelaxed():
        status, address = _native.call(function, ..., size, *flags)
        if status == _OUT_OF_MEMORY and deallocations:
            deallocations.clear()
            status, address = _native.call(function, ..., size, *flags)
    driver.check(function, status)
    return address
