"""Launches and refusals leave nothing behind. benchmarks/ repeats this a million times."""

import numpy as np
import pytest

from support.leaks import assert_no_growth, refused

pytestmark = pytest.mark.unsanitized
ONES = np.ones(4, "f4")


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
