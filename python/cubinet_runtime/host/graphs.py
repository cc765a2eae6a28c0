"""Keep memory that a captured launch or copy uses, for as long as its graph can be replayed.

A graph calls the destructor of a "user object" once it, and all that was made of it, is gone. That
happens in a thread of the driver's, perhaps after Python has ended, so it only posts a semaphore.
"""

from __future__ import annotations

import functools
from _thread import allocate_lock

from .. import _native, driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CAPTURE_ACTIVE = _NO_DESTRUCTOR_SYNC = _MOVE = 1
_SEMAPHORE_BYTES = 64

_kept: dict[int, tuple[Any, set[object]]] = {}  # by capture: its semaphore, and what it uses
_kept_for_good: set[object] = set()
_collecting = allocate_lock()


def keep(stream: int, memory: object) -> None:
    """Hold `memory` for the graph that `stream` is being captured into."""
    if not _native.has("cuStreamGetCaptureInfo_v3"):  # before CUDA 12.3
        _kept_for_good.add(memory)
        return
    status, capture, graph = driver.call(
        "cuStreamGetCaptureInfo_v3", stream, ..., ..., ..., None, None, None
    )
    if status == _CAPTURE_ACTIVE:
        if capture not in _kept:
            _kept.setdefault(capture, (_semaphore_of(graph), set()))
        _kept[capture][1].add(memory)


def collect() -> None:
    """Let go of what only graphs that are gone were using."""
    if not _kept or not _collecting.acquire(blocking=False):
        return
    try:
        for capture, (semaphore, _) in list(_kept.items()):
            if _libc().sem_trywait(semaphore) == 0:
                del _kept[capture]
                _libc().free(semaphore)
    finally:
        _collecting.release()


def _semaphore_of(graph: int) -> Any:
    import ctypes

    libc = _libc()
    libc.malloc.restype = ctypes.c_void_p
    semaphore = ctypes.c_void_p(libc.malloc(_SEMAPHORE_BYTES))
    libc.sem_init(semaphore, 0, 0)
    post = ctypes.cast(libc.sem_post, ctypes.c_void_p).value
    made = driver.get("cuUserObjectCreate", ..., semaphore.value, post, 1, _NO_DESTRUCTOR_SYNC)
    driver.call("cuGraphRetainUserObject", graph, made, 1, _MOVE)
    return semaphore


@functools.cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)
