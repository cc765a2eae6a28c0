"""End a build promptly on Ctrl-C, SIGTERM or SIGHUP, with every process that it has started."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HANGUP = getattr(signal, "SIGHUP", signal.SIGTERM)  # Windows has none
SIGNALS = (signal.SIGINT, signal.SIGTERM, _HANGUP)

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_GRACE = 0.5  # seconds for a tool to remove its own partial files
_PATIENCE = 1.2  # seconds in all, since a process on a stalled file system cannot be killed


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """On a signal, end the processes, unwind, and exit with the status that shells expect."""
    # Other systems build only pure wheels, and lack the calls below.
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    strangers = _children().keys()

    def interrupt(number: int, _: object) -> None:
        if not received:  # a second signal must not cut the cleaning short
            received.append(number)
            _end_children(set(strangers))  # first, or they would write into what is being removed
            raise KeyboardInterrupt

    heeded = [each for each in SIGNALS if signal.getsignal(each) not in (signal.SIG_IGN, None)]
    before = {each: signal.signal(each, interrupt) for each in heeded}
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # a process whose parent ends becomes our child
    try:
        yield
    finally:
        _prctl(_PR_SET_CHILD_SUBREAPER, 0)
        if received:
            for pid in _children().keys() - strangers:
                os.waitpid(pid, os.WNOHANG)
        for each, handler in before.items():
            signal.signal(each, handler)
        if received:
            raise SystemExit(128 + received[0]) from None


@contextmanager
def deferred() -> Iterator[None]:
    """Hold the signals back for a moment. A process that starts meanwhile begins with them held."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        # NVIDIA's compilers put handlers back in a way that lets a wait go on despite the signal.
        for each in SIGNALS:
            if callable(signal.getsignal(each)):
                signal.siginterrupt(each, True)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def leave_to_parent() -> None:
    """In a worker: its parent answers Ctrl-C, and it ends with that parent, even a killed one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for each in SIGNALS:
        if callable(signal.getsignal(each)):  # it would wait for a compiler to return
            signal.signal(each, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _end_children(spared: set[int]) -> None:
    """Their own children then become ours, and are next."""
    start, asked = time.monotonic(), set[int]()
    while (waited := time.monotonic() - start) < _PATIENCE:
        children = _children()
        running = {pid for pid in children.keys() - spared if children[pid]}
        # One that ended while the list was being read may have left us a child that it misses.
        if not running and children == _children():
            return
        for pid in running - asked if waited < _GRACE else running:
            with suppress(OSError):
                os.kill(pid, signal.SIGTERM if waited < _GRACE else signal.SIGKILL)
        asked |= running
        time.sleep(0.01)


def _children() -> dict[int, bool]:
    """The id of each child of this process, and whether it still runs."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return {}
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                found[int(folder.name)] = state != b"Z"
    return found


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
