"""Call Python when a stream gets to some point."""

import ctypes
import itertools
import warnings
from collections.abc import Callable
from typing import Any

from .. import driver

Callback = Callable[[Any, int, Any], object]

_waiting: dict[int, tuple[Callback, object, object]] = {}
_numbers = itertools.count(1)


def run(callback: Callback, stream: object, status: int, arg: object) -> None:
    """An exception has no caller to go to, so it becomes a warning, as under Numba."""
    try:
        callback(stream, status, arg)
    except Exception as error:
        warnings.warn(f"Exception in stream callback: {error}", stacklevel=1)


def enqueue(handle: int, callback: Callback, stream: object, arg: object) -> None:
    number = next(_numbers)
    _waiting[number] = callback, stream, arg
    try:
        driver.call("cuStreamAddCallback", handle, _ENTRY, number, 0)
    except BaseException:
        _waiting.pop(number, None)
        raise
    _finished.clear()


# A callback may hold the last reference to a stream or an array, and releasing those calls CUDA,
# which the driver's thread must not. So the next `enqueue` releases them.
_finished: list[object] = []


def _called(_: int, status: int, number: int) -> None:
    callback, stream, arg = entry = _waiting.pop(number)
    run(callback, stream, status, arg)
    del callback, stream, arg
    _finished.append(entry)


_IN_C = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t)(_called)
_ENTRY = ctypes.cast(_IN_C, ctypes.c_void_p).value
