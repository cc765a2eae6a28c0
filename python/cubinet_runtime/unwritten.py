"""Which bytes of each `device_array` nothing has written yet. Only a checked launcher uses this.

Each such array has a *map*, with a 1 for every byte that has been written. Kernels and copies keep
it up to date. An array may go to the kernels of another wheel, so all copies of this file in a
process share one list.
"""

import sys
from _thread import RLock
from _weakref import ref
from bisect import bisect_left, bisect_right
from types import ModuleType
from typing import Any

from . import _native

_own: Any = ModuleType("_cubinet_unwritten_1")
_own.lock, _own.starts, _own.blocks, _own.limit = RLock(), [], {}, 0
_shared: Any = sys.modules.setdefault(_own.__name__, _own)
_starts: list[int] = _shared.starts  # in order
_blocks: "dict[int, ref[Any]]" = _shared.blocks  # each holds its map as `written`


def track(block: Any) -> None:
    """Take all of a new `Block` for unwritten."""
    block.written = bytearray(block.size)
    with _shared.lock:
        if len(_starts) > _shared.limit:
            _drop([start for start in _starts if _blocks[start]() is None])
            _shared.limit = 2 * len(_starts) + 64
        low, high = (bisect_left(_starts, block.address + end) for end in (0, block.size + 1))
        _drop(_starts[low:high])  # their memory is this block's now
        _blocks[block.address] = ref(block)
        _starts.insert(low, block.address)


def forget(address: int) -> None:
    """Take all of the block at `address` for written, since we cannot see who writes it now."""
    if not _starts:
        return
    with _shared.lock:
        if block := _block_at(address, 0):
            _drop([block.address])


def fill(address: int, size: int) -> None:
    """Take these bytes for written."""
    if (block := _block_at(address, size)) and size == block.size:
        forget(address)
    elif block:
        offset = address - block.address
        block.written[offset : offset + size] = b"\1" * size


def map_at(address: int, size: int) -> int:
    """The address of the map of these bytes, or 0 if all of them have been written."""
    if not _starts or (block := _block_at(address, size)) is None:
        return 0
    offset = address - block.address
    if block.written.find(0, offset, offset + size) >= 0:
        return int(_native.address_of(block.written) + offset)
    if size == block.size:
        forget(address)
    return 0


def _block_at(address: int, size: int) -> Any:
    with _shared.lock:
        position = bisect_right(_starts, address)
        block = _blocks[_starts[position - 1]]() if position else None
    return block if block and address + size <= block.address + block.size else None


def _drop(starts: list[int]) -> None:
    for start in starts:
        del _blocks[start], _starts[bisect_left(_starts, start)]
