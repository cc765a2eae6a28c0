"""Devices, contexts, streams, and when memory is freed."""

import os
import threading
import time

import numpy as np
import pytest
from cuda.bindings.driver import CUdevice_attribute
from numpy.testing import assert_array_equal

from support.driver import Driver
from support.places import anywhere, on, on_a_gpu, with_a_driver


@anywhere
def test_devices_are_listed_and_described(cuda):
    assert cuda.is_available()
    assert [device.id for device in cuda.list_devices()] == list(range(len(cuda.gpus)))
    with cuda.gpus[0]:
        device = cuda.get_current_device()
    assert device == cuda.select_device(0) == cuda.gpus.current == cuda.current_context().device
    assert (device.WARP_SIZE, device.MAX_THREADS_PER_BLOCK) == (32, 1024)
    assert device.MULTIPROCESSOR_COUNT >= 1
    assert device.compute_capability >= (7, 0)
    assert device.name in repr(cuda.gpus)
    assert len(device.uuid) == 40
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free <= total
    with pytest.raises(IndexError, match="no device 99"):
        cuda.select_device(99)
    with pytest.raises(AttributeError, match="WRAP_SIZE"):
        _ = device.WRAP_SIZE


def test_attributes_have_the_drivers_numbers(cuda, standin):
    for name in filter(str.isupper, dir(cuda.gpus[1])):
        number = int(getattr(CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"))
        standin.set_attribute(number, 1000 + number, device=1)
        assert getattr(cuda.gpus[1], name) == 1000 + number


def test_every_name_is_there_without_touching_the_driver(cuda, standin):
    assert all(getattr(cuda, name) is not None for name in dir(cuda))
    assert not hasattr(cuda, "jit")
    assert standin.history() == []


def test_with_no_gpu_the_host_serves_after_one_warning(hosted, standin):
    standin.fail("cuInit", 100, times=-1)
    assert not hosted.cuda.is_available()
    with pytest.warns(hosted.cuda.FallbackWarning) as warnings:
        x = hosted.cuda.to_device(np.ones(3, "f4"))
        hosted.add_into.forall(3)(x, x)
    assert len(warnings) == 1
    assert warnings[0].filename == __file__
    assert_array_equal(x, [2, 2, 2])


def test_arrays_stay_on_the_device_that_was_current(cuda, hosted, standin):
    cuda.select_device(0)
    with cuda.gpus[1]:
        second = cuda.to_device(np.arange(6, dtype="f4"))
        with cuda.gpus[0]:
            first = cuda.device_array_like(second)
        assert cuda.get_current_device().id == 1
    hosted.add_into.forall(6)(second, second)
    assert standin.launches()[0].device == 1
    first.copy_to_device(second)
    first[::2] = second[::-2]
    assert_array_equal(first, [5, 1, 3, 3, 1, 5])
    assert second.T.__dlpack_device__() == (2, 1)
    assert (standin.current(), standin.live()["depth"]) == (standin.primary(0), 1)


def test_each_thread_has_its_own_device(cuda, standin):
    standin.select(1)  # as torch.cuda.set_device does
    seen = []
    thread = threading.Thread(target=lambda: seen.extend([cuda.gpus.current, cuda.device_array(1)]))
    thread.start()
    thread.join()
    assert (seen[0], seen[1].__dlpack_device__()) == (None, (2, 0))
    assert cuda.device_array(1).__dlpack_device__() == (2, 1)


@with_a_driver
def test_copies_and_launches_are_ordered_across_streams(cuda, hosted):
    driver = Driver()
    first, second = (cuda.external_stream(driver.stream()) for _ in "ab")
    sent, received = cuda.pinned_array(4, "f4"), cuda.pinned_array(4, "f4")
    sent[:], received[:] = 3, 0
    device = cuda.device_array(4, "f4")
    driver.stall(int(first), 0.1)
    device.copy_to_device(sent, stream=first)
    device.copy_to_host(received, stream=second)
    assert driver.is_busy(int(second))
    second.synchronize()
    assert_array_equal(received, sent)
    hosted.add_into[1, 4, first](device, device)
    device.setitem(0, 1, stream=second)
    assert (device.getitem(1, stream=first), device[0]) in [(3, 1), (6, 1)]  # 6 if kernels run


def test_our_streams_do_not_hold_each_other_up(cuda, hosted, standin):
    for stream in (cuda.stream(), cuda.stream()):
        device = cuda.device_array(4, "f4")
        device.copy_to_device(cuda.pinned_array(4, "f4"), stream=stream)
        hosted.add_into[1, 4, stream](device, device)
        assert standin.launches()[-1].stream == int(stream)
    assert standin.calls("cuStreamWaitEvent", "cuStreamSynchronize") == []


def test_a_stream_lasts_as_long_as_its_arrays(cuda, standin):
    device = cuda.device_array(4, stream=cuda.stream())[1:]
    cuda.external_stream(standin.stream())
    assert standin.live()["stream"] == 2
    del device
    assert standin.live()["stream"] == 1


def test_memory_is_freed_in_batches_once_no_view_is_left(cuda, standin):
    view = cuda.device_array(8)[2:]
    for _ in range(100):
        cuda.device_array(8), cuda.pinned_array(8)
        assert standin.live()["memory"] + standin.live()["pinned"] <= 33
    cuda.device_array(100 << 20, "u1")
    assert (standin.live()["memory"], standin.live()["pinned"]) == (1, 0)
    del view
    cuda.current_context().deallocations.clear()
    assert standin.live()["memory"] == 0


def test_running_out_of_memory_frees_what_is_pending(cuda, standin):
    cuda.device_array(8)
    standin.fail("cuMemAlloc", 2)
    kept = cuda.device_array(8)
    assert (standin.live()["memory"], kept.size) == (1, 8)
    with pytest.raises(cuda.CudaError, match="OUT_OF_MEMORY"):
        cuda.device_array(2**50)


@with_a_driver
def test_a_capture_survives_allocating_and_freeing(cuda, hosted):
    driver = Driver()
    stream, x = driver.stream(), cuda.to_device(np.ones(4, "f4"))
    doomed = cuda.device_array(100 << 20, "u1")
    with driver.capture(stream):
        y = cuda.device_array_like(x)
        y.copy_to_device(x, stream=stream)
        del doomed
        hosted.add_into[1, 4, stream](x, y)
    assert len(cuda.current_context().deallocations) == 0


@pytest.mark.filterwarnings("error")
def test_arrays_may_outlive_a_reset_or_a_fork(cuda, standin):
    big, stream = cuda.device_array(100 << 20, "u1"), cuda.stream()
    if (child := os.fork()) == 0:
        del big, stream
        os._exit(len(standin.calls("cuMemFree", "cuStreamDestroy")))
    assert os.waitpid(child, 0)[1] == 0
    standin.reset()
    fresh = cuda.to_device([1, 2])
    del big, stream
    assert standin.calls("cuMemFree", "cuStreamDestroy") == []
    assert_array_equal(fresh, [1, 2])


@on_a_gpu
@pytest.mark.parametrize("pinned", [False, True])
def test_freeing_waits_for_queued_work(cuda, hosted, pinned):
    driver, size = Driver(), 20 << 20
    stream = driver.stream()
    result = cuda.to_device(np.zeros(size, "f4"), stream=stream)
    doomed = cuda.pinned_array(size, "f4") if pinned else cuda.device_array(size, "f4")
    doomed[:] = 1
    hosted.slowly_count[1, 1, stream](0, result)
    hosted.add_into[1, 1, stream](result[:1], result[:1])
    driver.stall(stream, 0.3)
    started = time.monotonic()
    if pinned:
        result.copy_to_device(doomed)
    else:  # through a view that tells the default stream nothing
        hosted.add_into.forall(size, stream=stream)(doomed.bind(stream), result)
    del doomed
    assert time.monotonic() - started > 0.2
    assert (result.copy_to_host() == 1).all()


@on("cpu")
def test_streams_on_the_cpu_are_accepted(cuda, hosted):
    stream = cuda.stream()
    x = cuda.to_device(np.ones(2, "f4"), stream=stream)
    hosted.add_into[1, 2, stream](x, x)
    stream.synchronize()
    cuda.synchronize()
    assert_array_equal(x.copy_to_host(stream=cuda.default_stream()), [2, 2])
