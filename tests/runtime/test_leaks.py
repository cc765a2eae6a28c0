"""Launches and refusals leave nothing behind. benchmarks/ repeats this a million times."""

import ctypes
import gc
import sys
from contextlib import suppress

import numpy as np
import pytest

pytestmark = pytest.mark.unsanitized
ONES = np.ones(4, "f4")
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


@pytest.mark.parametrize(
    "name", ["torch", "old_torch", "cupy", "interface", "dlpack", "exchange", "numpy"]
)
def test_launches_leave_nothing_behind(kernels, standin, imitate, name):
    library, side = imitate(name), standin.stream()
    x, many = library.array(ONES), tuple(library.array(ONES) for _ in range(20))
    calls = [
        lambda: kernels.axpy(1.0, x, y=x),
        lambda: kernels.axpy.forall(4, stream=side)(np.float32(1), x, x),
        lambda: kernels.gather[(1, 1), 1](many, x),
    ]
    assert_no_growth(standin, calls, [x, many, kernels.axpy, side], rounds=500)


def refused(function, *args, **keywords):
    """A call that must be refused. A failure of the driver is no refusal: it comes too late."""

    def call():
        with suppress(TypeError, ValueError, OverflowError):
            function(*args, **keywords)
            pytest.fail("the call was accepted")

    return call


def test_case_24_refused_calls_leave_nothing_behind(kernels, standin, imitate):
    x, y, z = (imitate(name).array(ONES) for name in ("torch", "dlpack", "interface"))
    lost = imitate("cupy").array(ONES, device=1)

    calls = [
        refused(kernels.axpy, 1.0, y, None),
        refused(kernels.axpy, 1e99, z, x),
        refused(kernels.axpy, 1.0, ONES, y[:2]),
        refused(kernels.axpy, 1.0, x, lost),
        refused(kernels.axpy, 1.0, x, w=x),
        refused(kernels.axpy, 1.0, x, x, stream="main"),
        refused(kernels.axpy[1, 1, 0, 10**6], 1.0, x, y),
        refused(kernels.axpy.__getitem__, (2**32, 1)),
    ]
    assert_no_growth(standin, calls, [x, y, z, lost, ONES, kernels.axpy], rounds=500)


def test_case_24_a_launch_that_the_driver_fails_leaves_nothing_behind(kernels, standin, imitate):
    x, y = imitate("dlpack").array(ONES), ONES.copy()

    def call():
        with pytest.raises(kernels.cuda.CudaError, match="cuLaunchKernel"):
            kernels.axpy(1.0, x, y)

    standin.fail("cuLaunchKernel", 1, times=-1)
    assert_no_growth(standin, [call], [x, y, kernels.axpy], rounds=500)


def test_a_call_that_is_accepted_does_not_pass_for_refused(kernels, standin, imitate):
    x = imitate("torch").array(ONES)
    with pytest.raises(pytest.fail.Exception, match="the call was accepted"):
        refused(kernels.axpy, 1.0, x, x)()
