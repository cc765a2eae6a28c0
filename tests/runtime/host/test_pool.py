"""Reusing device memory: when it is safe, when it is not, and giving it back."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.driver import Driver
from support.places import on_a_gpu, with_a_driver

ZEROS = np.zeros(4, "f4")


def held(standin):
    return standin.live()["memory"]


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_loop_allocates_once_and_never_waits(cuda, hosted, standin, own_stream):
    stream = cuda.stream() if own_stream else 0
    for size in range(1000, 1020):
        x = cuda.device_array(size, "f4", stream=stream)
        hosted.add_into.forall(4)(x[1:], x[1:])
        del x
    assert len(standin.calls("cuMemAlloc")) == 1
    assert not any(call.host_waits for call in standin.calls())


def test_blocks_are_not_shared_between_streams_or_devices(cuda, standin):
    streams = 0, cuda.stream(), standin.stream(), cuda.per_thread_default_stream()
    addresses = {cuda.device_array(4, stream=stream)._address for stream in streams}
    with cuda.gpus[1]:
        addresses.add(cuda.device_array(4)._address)
    addresses.add(cuda.device_array(4, stream=streams[-1])._address)  # maybe another thread's
    assert len(addresses) == 6


ESCAPES = {
    "launch": lambda x, stream, k: k.add_into[1, 4, stream](x, x),
    "hinted": lambda x, stream, k: k.add_into[1, 4, stream](k.cuda.In(x), k.cuda.InOut(x[:])),
    "copy": lambda x, stream, k: x.copy_to_device(k.cuda.pinned_array_like(x), stream=stream),
    "bind": lambda x, stream, k: x.bind(stream),
    "ravel": lambda x, stream, k: x.ravel(stream=stream),
    "interface": lambda x, stream, k: x[1:].__cuda_array_interface__,
    "dlpack": lambda x, stream, k: x.__dlpack__(stream=int(stream)),
    "pointer": lambda x, stream, k: x.device_ctypes_pointer,
    "wheel": lambda x, stream, k: x.__cubinet_array__(),
}


def test_a_block_that_left_its_stream_is_not_reused(cuda, hosted, standin):
    for name, escape in ESCAPES.items():
        x = cuda.device_array(4, "f4")
        address = x._address
        escape(x, cuda.stream(), hosted)
        del x
        assert cuda.device_array(4, "f4")._address != address, name


@with_a_driver
@pytest.mark.parametrize("blocking", [False, True])
@pytest.mark.parametrize("first, then", ["ab", "0b", "a0"])
@pytest.mark.parametrize("bound", [False, True])
def test_a_slow_kernel_never_writes_into_the_next_array(cuda, hosted, blocking, first, then, bound):
    """On the stand-in, the fixture finds any two uses of a block that are not in order."""
    driver, ones = Driver(), cuda.pinned_array(4, "f4")
    driver.select()
    streams = {"0": 0} | {name: driver.stream(blocking=blocking) for name in "ab"}
    ones[:] = 1
    doomed = cuda.device_array(4, "f4")
    hosted.slowly_count[1, 1](0, doomed)
    hosted.slowly_count[1, 1, streams[first]](30, doomed)
    del doomed
    fresh = cuda.device_array(4, "f4")
    (fresh.bind(streams[then]) if bound else fresh).copy_to_device(ones, stream=streams[then])
    cuda.synchronize()
    assert_array_equal(fresh, ones)


@with_a_driver
def test_an_export_waits_for_the_blocks_earlier_life(cuda):
    driver, stream = Driver(), cuda.stream()
    address = cuda.device_array(4, stream=stream)._address
    driver.stall(int(stream), 0.1)
    fresh = cuda.device_array(4, stream=stream)
    assert driver.is_busy(int(stream))
    assert fresh.__cuda_array_interface__["data"][0] == address
    assert not driver.is_busy(int(stream))


@with_a_driver
@pytest.mark.parametrize("made", ["before", "inside"])
@pytest.mark.parametrize("on_it", [False, True])
def test_a_graph_keeps_the_arrays_that_were_dropped_in_its_capture(cuda, hosted, made, on_it):
    driver, stream, graph = Driver(), cuda.stream(), ctypes.c_uint64()
    own, pending = stream if on_it else 0, cuda.current_context().deallocations
    hosted.slowly_count[1, 1](0, cuda.device_array(4, "f4", stream=own))
    cuda.synchronize()
    x = cuda.device_array(4, "f4", stream=own) if made == "before" else None
    driver.call("cuStreamBeginCapture_v2", int(stream), 0)
    x = cuda.device_array(4, "f4", stream=own) if x is None else x
    address = x._address
    hosted.slowly_count[1, 1, stream](1, x)
    del x
    driver.call("cuStreamEndCapture", int(stream), ctypes.byref(graph))

    pending.clear()
    assert driver.status("cuMemsetD8Async", address, 0, 16, int(stream)) == 0
    assert address not in [cuda.to_device(ZEROS, stream=own)._address for _ in range(3)]
    driver.call("cuGraphDestroy", graph)
    deadline = time.monotonic() + 5  # the driver tells us from a thread of its own
    while driver.status("cuPointerGetAttribute", ctypes.byref(graph), 9, address) == 0:
        assert time.monotonic() < deadline, "the memory outlived its graph"
        pending.clear()


@with_a_driver
def test_a_reused_block_can_enter_a_capture(cuda, hosted):
    driver = Driver()
    hosted.slowly_count[1, 1](30, cuda.device_array(4, "f4"))
    stream = driver.stream()
    with driver.capture(stream):
        hosted.slowly_count[1, 1, stream](1, cuda.device_array(4, "f4"))
    assert not driver.is_busy(0)


def test_large_blocks_are_kept_only_once_they_are_asked_for_again(cuda, standin):
    cuda.device_array(1 << 30, "u1")
    assert held(standin) == 0
    for _ in range(5):
        cuda.device_array(1 << 30, "u1")
    assert (held(standin), len(standin.calls("cuMemAlloc"))) == (1, 2)
    cuda.current_context().deallocations.clear()
    assert held(standin) == 0


@pytest.mark.parametrize("asker", ["array", "pinned", "host array", "other wheel"])
def test_memory_goes_back_when_any_allocation_fails(cuda, hosted, other_wheel, standin, asker):
    cycle = [cuda.device_array(100)]
    cycle.append(cycle)
    del cycle
    cuda.device_array(10_000)
    standin.fail("cuMemHostAlloc" if asker == "pinned" else "cuMemAlloc", 2)
    with cuda.defer_cleanup():
        {
            "array": lambda: cuda.device_array(5000),
            "pinned": lambda: cuda.pinned_array(4),
            "host array": lambda: hosted.add_into[1, 4](ZEROS, ZEROS.copy()),
            "other wheel": lambda: other_wheel.cuda.device_array(4),
        }[asker]()
    assert len(standin.calls("cuMemFree")) == 2 + (asker == "host array")


@on_a_gpu
def test_a_full_gpu_takes_back_what_the_pool_holds(cuda):
    with cuda.defer_cleanup():
        cuda.device_array(1 << 28, "u1")
        with pytest.raises(cuda.CudaError, match="OUT_OF_MEMORY"):
            cuda.device_array(cuda.current_context().get_memory_info().total, "u1")
        assert len(cuda.current_context().deallocations) == 0


def test_nothing_is_freed_while_cleanup_is_deferred(cuda, standin):
    with cuda.defer_cleanup():
        with cuda.defer_cleanup():
            cuda.device_array(100 << 20, "u1")
        for _ in range(40):
            cuda.pinned_array(4)
        cuda.current_context().deallocations.clear()
        assert standin.calls("cuMemFree", "cuMemFreeHost") == []
    cuda.current_context().deallocations.clear()
    assert len(standin.calls("cuMemFree", "cuMemFreeHost")) == 41


@with_a_driver
def test_threads_never_get_the_same_block(cuda):
    def work(index):
        for turn in range(100):
            values = np.full(4, index * 1000 + turn)
            assert_array_equal(cuda.to_device(values).copy_to_host(), values)
            if turn % 25 == 0:
                cuda.current_context().deallocations.clear()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


def test_a_remembered_shape_does_not_excuse_a_wrong_one(cuda, standin):
    cuda.device_array(2), cuda.device_array((2, 3))
    for shape in 2.0, (2.0, 3), ("2", 3):
        with pytest.raises(TypeError, match="shape"):
            cuda.device_array(shape)
    for shape in (-2, -3), (2**40, 2**40):
        with pytest.raises(ValueError, match="shape"):
            cuda.device_array(shape)
    for shape in (5, 1, 3), (), (7,):
        made, model = cuda.device_array(shape), np.empty(shape)
        assert (made.strides, made.alloc_size) == (model.strides, model.nbytes)
