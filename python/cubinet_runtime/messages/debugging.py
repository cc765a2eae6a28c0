"""Raise the exception of a `debug=True` kernel, with the position of the thread that threw it."""

import builtins
import sys
from _thread import RLock
from typing import Any

from .. import driver
from ..driver import Function
from ..errors import during_capture
from ..kernel import Kernel
from ..manifest import Signature

Position = tuple[int, ...]


class Watch:
    """One launch, from clearing the kernel's error code to reading it."""

    def __init__(self, function: Function, stream: int) -> None:
        if driver.is_capturing(stream):
            raise during_capture(
                "A debug=True kernel waits for its result, so it cannot be launched",
                "Build it without debug=True.",
            )
        self._function = function
        self._stream = stream
        # The code is one global for all streams, so launches of a kernel take turns.
        self._turn = vars(function).setdefault("debug_turn", RLock())
        self._turn.acquire()
        try:
            driver.call("cuMemsetD8Async", self._address("errcode"), 0, 4, stream)
        except BaseException:
            self._turn.release()
            raise

    def finish(self, launched: bool) -> None:
        try:
            if launched and (code := self._read("errcode")):
                thread = tuple(self._read(f"tid{axis}") for axis in "xyz")
                block = tuple(self._read(f"ctaid{axis}") for axis in "xyz")
                raise _exception(self._function.signature, code, thread, block)
        finally:
            self._turn.release()

    def _address(self, name: str) -> int:
        symbol = f"{self._function.variant['entry']}__{name}__\0".encode()
        return driver.get("cuLibraryGetGlobal", ..., ..., self._function.library.handle, symbol)

    def _read(self, name: str) -> int:
        word = bytearray(4)
        with driver.CaptureRelaxed():
            driver.call("cuMemcpyDtoHAsync_v2", word, self._address(name), 4, self._stream)
            driver.call("cuStreamSynchronize", self._stream)
        return int.from_bytes(word, "little", signed=True)


def raised_on_cpu(
    kernel: Kernel, signature: int, code: int, thread: Position, block: Position
) -> BaseException:
    return _exception(kernel._entry["signatures"][signature], code, thread, block)


def _exception(signature: Signature, code: int, thread: Position, block: Position) -> BaseException:
    # Worded as under Numba's JIT, z first, so that tests of the message pass with either.
    where = f"tid={list(thread[::-1])} ctaid={list(block[::-1])}"
    raised = (signature["raises"] or {}).get(str(code))
    if raised is None:
        return RuntimeError(f"{where}: the kernel failed with the unknown code {code}")
    if raised["file"] is not None:
        source = f"In function {raised['function']!r}, file {raised['file']}, line {raised['line']}"
        where = f"{source}, {where}"
    args = raised["args"]
    args = [f"{where}: {args[0]}", *args[1:]] if args else [where]

    module, _, path = raised["type"].partition(":")
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    for cls in found, getattr(builtins, raised["base"], None):
        if isinstance(cls, type) and issubclass(cls, BaseException):
            try:
                return cls(*args)
            except TypeError:
                continue  # its constructor wants other arguments
    return RuntimeError(*args)
