"""Repeat calls on the stand-in, and see that they leave nothing behind."""

import ctypes
import gc
import sys
from contextlib import suppress

import pytest

ROUNDS = 2000


class HeapInfo(ctypes.Structure):
    _fields_ = [(f"field{index}", ctypes.c_int) for index in range(10)]


def heap_bytes():
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = HeapInfo
    return mallinfo().field7 + mallinfo().field4  # in use, and mapped


def assert_no_growth(standin, calls, watched, rounds=ROUNDS):
    def measure(count):
        for _ in range(count):
            for call in calls:
                call()
        gc.collect()
        sys._clear_type_cache()  # bounded, but it takes long to fill
        references = [sys.getrefcount(thing) for thing in [*watched, *map(type, watched)]]
        return sys.getallocatedblocks(), heap_bytes(), references, standin.live()

    standin.machine.recording = False
    measure(100)
    before, after = measure(100), measure(rounds)
    # One object, or the smallest malloc, for each round would be far more than this.
    assert after[0] - before[0] < rounds / 4 and after[1] - before[1] < rounds * 8
    assert after[2:] == before[2:]


def refused(function, *args, **keywords):
    """A call that must be refused. A failure of the driver is no refusal: it comes too late."""

    def call():
        with suppress(TypeError, ValueError, OverflowError):
            function(*args, **keywords)
            pytest.fail("the call was accepted")

    return call
