"""Own blocks of memory, and free them when no queued work can be using them.

The driver's free waits for all work on the device, whichever library queued it on whichever
stream. That is what makes it safe, and also slow, so small blocks are freed in batches, and pool.py
reuses what it can.
"""

from __future__ import annotations

import sys

from .. import _native, driver
from ..driver import Context
from . import graphs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TypeVar

    Item = TypeVar("Item")
    Shelf = tuple[Context, int, int]  # a context, a stream's id, and a size

MAX_PENDING_BLOCKS = 30
MAX_PENDING_BYTES = 64 << 20
FIRST_BUDGET = 64 << 20  # of the bytes that are kept for reuse
_LARGEST_SHARE = 4  # the budget grows to a quarter of the device's memory
_MAX_REMEMBERED = 4096

_HOST_ALIGNMENT = 256  # as on a GPU


def destroy(context: Context, function: str, handle: int) -> None:
    """Give something back to the driver, unless it has gone with its context."""
    if is_alive(context):
        with driver.Pushed(context.handle), driver.CaptureRelaxed():
            driver.call(function, handle)


def is_alive(context: Context) -> bool:
    return _native.call("cuCtxGetId", context.handle, ...) == [0, context.id]


class Deallocations:
    """The blocks that no array uses any more. Safe from any thread, and from a destructor.

    Those on `shelves` wait to be reused, and all go back to the driver once they exceed a budget.
    The budget grows only when a program asks again for what was given back, so memory that it
    needed once stays available to other libraries.
    """

    def __init__(self) -> None:
        self.shelves: dict[Shelf, list[int]] = {}  # the addresses on each
        self.shelved = 0  # bytes
        self.budget = FIRST_BUDGET
        self._pending: list[tuple[Context, str, int, int]] = []
        self._given_back: set[Shelf] = set()
        self._deferrals = 0

    def add(self, context: Context, function: str, address: int, size: int) -> None:
        self._pending.append((context, function, address, size))
        if self._deferrals:
            return
        total = sum(block[3] for block in self._pending)
        if len(self._pending) > MAX_PENDING_BLOCKS or total > MAX_PENDING_BYTES:
            self._free_pending()

    def shelve(self, shelf: Shelf, address: int) -> None:
        addresses = self.shelves.setdefault(shelf, [])
        addresses.append(address)
        self.shelved += shelf[2]
        if self.shelves.get(shelf) is not addresses:  # another thread has just emptied the pool
            self._unshelve(shelf, addresses)
        elif self.shelved > self.budget and not self._deferrals:
            if len(self._given_back) > _MAX_REMEMBERED:
                self._given_back.clear()
            self._given_back.update(list(self.shelves))
            self._free_all()

    def note_miss(self, shelf: Shelf) -> None:
        """Hear that `shelf` was empty. Its context is current."""
        if shelf in self._given_back:
            with driver.CaptureRelaxed():
                total = driver.call("cuMemGetInfo_v2", ..., ...)[1]
            self.budget = max(self.budget, min(self.budget + shelf[2], total // _LARGEST_SHARE))

    def clear(self) -> None:
        """Free them now, unless that is deferred."""
        if not self._deferrals:
            self.reclaim()

    def reclaim(self) -> None:
        self.budget = FIRST_BUDGET
        self._given_back.clear()
        graphs.collect()
        self._free_all()

    def disable(self) -> _Deferral:
        """For a `with` block in which nothing is freed, unless an allocation fails."""
        return _Deferral(self)

    @property
    def is_disabled(self) -> bool:
        return self._deferrals > 0

    def __len__(self) -> int:
        return len(self._pending) + sum(map(len, list(self.shelves.values())))

    def _free_all(self) -> None:
        for shelf in list(self.shelves):
            self._unshelve(shelf, self.shelves.pop(shelf, []))
        self._free_pending()

    def _unshelve(self, shelf: Shelf, addresses: list[int]) -> None:
        context, _, size = shelf
        for address in _drained(addresses):
            self.shelved -= size
            self._pending.append((context, "cuMemFree_v2", address, size))

    def _free_pending(self) -> None:
        for context, function, address, _ in _drained(self._pending):
            destroy(context, function, address)


def _drained(items: list[Item]) -> Iterator[Item]:
    """Each item goes to one taker, though other threads take from the list too."""
    while True:
        try:
            yield items.pop()
        except IndexError:
            return


class _Deferral:
    def __init__(self, deferred: Deallocations) -> None:
        self._deferred = deferred

    def __enter__(self) -> None:
        self._deferred._deferrals += 1

    def __exit__(self, *_: object) -> None:
        self._deferred._deferrals -= 1


deallocations = Deallocations()
__cubinet_reclaim__ = deallocations.reclaim  # for driver.py, of any wheel and any release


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
    """Memory that the host can address. Without a context it is ordinary memory.

    With one, it is page-locked or `managed`, and `flags` are those of the driver's allocation.
    """

    address = 0
    _free: tuple[Context, str] | None = None

    def __init__(
        self, context: Context | None, size: int, flags: int = 0, *, managed: bool = False
    ) -> None:
        self.size = size
        if context is None:
            try:
                self._storage = bytearray(size + _HOST_ALIGNMENT)
            except (MemoryError, OverflowError):
                raise MemoryError(f"cannot allocate {size:,} bytes of host memory.") from None
            start = _native.address_of(self._storage)
            self.address = start + -start % _HOST_ALIGNMENT
        else:
            self.address = allocate(
                "cuMemAllocManaged" if managed else "cuMemHostAlloc", size, flags
            )
            self._free = context, "cuMemFree_v2" if managed else "cuMemFreeHost"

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


def allocate(function: str, size: int, *flags: int) -> int:
    """If memory is short, `driver.call` has the pools give theirs back, and tries again."""
    graphs.collect()
    with driver.CaptureRelaxed():
        return driver.get(function, ..., size, *flags)
