"""Streams of a second context, or a green one, on the arrays' device."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.driver import Driver
from support.places import with_a_driver

pytestmark = [with_a_driver]
ZEROS = np.zeros(4, "f4")


@pytest.fixture(params=["green", "second", "second, blocking"])
def other(request, cuda, hosted):
    """Another context with a stream, in which the kernels are loaded. The primary is current."""
    driver = Driver()
    driver.select()
    if request.param == "green":
        context, stream = driver.green_context(16)
    else:
        context = driver.get("cuCtxCreate_v2", 0, 0)
        stream = driver.get("cuStreamCreate", int("blocking" not in request.param))
        driver.get("cuCtxPopCurrent_v2")
    x = cuda.to_device(ZEROS)
    for each in 0, stream:  # loading may wait for the GPU, which would hide a lack of order
        hosted.add_into[1, 4, each](x, x)
        hosted.slowly_count[1, 1, each](0, x)
        driver.call("cuStreamSynchronize", each)
    kind, runs = request.param, not hasattr(driver.library, "standin_machine")
    yield SimpleNamespace(driver=driver, context=context, stream=stream, kind=kind, runs=runs)
    assert driver.current() == driver.primary()


@pytest.mark.parametrize("own", ["default", "per thread", "side"])
def test_launches_and_copies_are_ordered_both_ways(cuda, hosted, other, own):
    """On the stand-in, the fixture finds any two uses of an array that are not in order."""
    own = {"default": 0, "per thread": 2, "side": other.driver.stream()}[own]
    host, sums = cuda.pinned_array(4, "f4"), []
    uses = [
        lambda x, y: hosted.add_into[1, 4, other.stream](x, y),
        lambda x, y: y.copy_to_device(x, stream=other.stream),
        lambda x, y: (x.copy_to_host(host, other.stream), y.copy_to_device(host, other.stream)),
    ]
    for use in uses:
        x, y = cuda.to_device(ZEROS, own), cuda.to_device(ZEROS, own)
        hosted.slowly_count[1, 1](20, x)
        use(x, y)
        hosted.slowly_count[1, 1, other.stream](20, y)
        sums.append(y[0])
    assert sums == [40 * other.runs] * 3


def test_an_arrays_own_stream_is_followed(cuda, hosted, other):
    theirs, ours = cuda.to_device(ZEROS, other.stream), cuda.to_device(ZEROS)
    hosted.slowly_count[1, 1](20, theirs)
    hosted.add_into[1, 4](theirs, ours)
    hosted.add_into[1, 4](ours, theirs)
    assert (ours[0], theirs[0]) == (20 * other.runs, 40 * other.runs)


def test_freeing_waits_for_the_arrays_own_stream(cuda, hosted, other):
    doomed = cuda.to_device(ZEROS, other.stream)
    hosted.slowly_count[1, 1](100, doomed)
    del doomed
    cuda.current_context().deallocations.clear()
    assert not other.driver.is_busy(other.stream)


def test_a_thread_with_no_context_means_the_primary_ones_default_stream(cuda, hosted, other):
    x, y = cuda.to_device(ZEROS), cuda.to_device(ZEROS)
    hosted.slowly_count[1, 1](50, x)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(hosted.add_into[1, 4, other.stream], x, y).result()
    assert y[0] == 50 * other.runs


def test_the_other_context_may_be_the_current_one(cuda, hosted, other):
    side = other.driver.stream(blocking=True)
    other.driver.call("cuCtxPushCurrent_v2", other.context)
    x, y = cuda.to_device(ZEROS), cuda.to_device(ZEROS)
    hosted.slowly_count[1, 1](20, x)
    hosted.add_into[1, 4, side](x, y)
    assert y[0] == 20 * other.runs
    other.driver.get("cuCtxPopCurrent_v2")


def test_host_arrays_are_staged_on_its_stream(cuda, hosted, other):
    x, host = cuda.to_device(ZEROS), ZEROS.copy()
    hosted.slowly_count[1, 1](20, x)
    hosted.add_into[1, 4, other.stream](x, host)
    assert_array_equal(host, [20 * other.runs, 0, 0, 0])


@pytest.mark.parametrize("explicit", [False, True])
def test_a_cooperative_grid_fits_the_context(cuda, hosted, other, explicit):
    x = cuda.to_device(ZEROS, 0 if explicit else other.stream)
    hosted.count_blocks.forall(1 << 24, 1024, stream=other.stream if explicit else 0)(x)
    count = other.driver.attribute(16) if other.kind != "green" else 16
    assert x[0] == 2 * count * other.runs  # the driver refuses a grid that is too large
