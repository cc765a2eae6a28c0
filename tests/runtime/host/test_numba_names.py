"""Events, callbacks, shared memory, hints, and the rest of `numba.cuda`'s host calls."""

import asyncio
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.driver import Driver
from support.places import anywhere, on, where_kernels_run, with_a_driver

ONES = np.ones(4, "f4")


@where_kernels_run
def test_events_time_a_kernel(cuda, hosted):
    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    x = cuda.to_device(ONES, stream)
    start.record(stream)
    hosted.slowly_count[1, 1](20, x)
    end.record(stream)
    end.synchronize()
    assert end.query() and stream.query()
    assert 0 < start.elapsed_time(end) == cuda.event_elapsed_time(start, end)


@anywhere
def test_events_with_no_time_say_so(cuda):
    timed, untimed, unrecorded = cuda.event(), cuda.event(timing=False), cuda.event()
    timed.record(), untimed.record()
    cuda.synchronize()
    assert timed.elapsed_time(timed) == 0 and unrecorded.query()
    for other in untimed, unrecorded:
        with pytest.raises(cuda.CudaAPIError, match="timing=True"):
            timed.elapsed_time(other)


@with_a_driver
def test_an_event_orders_two_streams(cuda):
    first, second, event = cuda.stream(), cuda.stream(), cuda.event()
    sent, received = cuda.pinned_array(4, "f4"), cuda.pinned_array(4, "f4")
    sent[:], received[:] = 3, 0
    x = cuda.device_array(4, "f4", stream=first)
    Driver().stall(int(first), 0.1)
    x.copy_to_device(sent)
    event.record(first)
    event.wait(second)
    x.bind(second).copy_to_host(received)
    assert not event.query() and not second.query()
    second.synchronize()
    assert_array_equal(received, sent)


def test_an_event_is_destroyed_with_its_last_reference(cuda, standin):
    event = cuda.event()
    assert standin.live()["event"] == 1
    del event
    assert standin.live()["event"] == 0


@anywhere
def test_callbacks_and_futures(cuda):
    stream, calls, done = cuda.stream(), [], threading.Event()
    stream.add_callback(lambda *given: (calls.append(given), done.set()), "arg")
    assert done.wait(5) and calls == [(stream, 0, "arg")]
    with pytest.warns(UserWarning, match="stream callback: division"):
        stream.add_callback(lambda *_: 1 / 0)
        stream.synchronize()

    async def wait():
        return await stream.async_done()

    assert asyncio.run(wait()) is stream


@anywhere
def test_the_default_streams(cuda, hosted):
    streams = cuda.default_stream(), cuda.legacy_default_stream(), cuda.per_thread_default_stream()
    assert [int(stream) for stream in streams] == [0, 1, 2]
    assert "Per-thread default" in repr(streams[2])
    for stream in streams:
        x = cuda.to_device(ONES, stream=stream)
        hosted.add_into[1, 4, stream](x[:0], x[:0])
        assert_array_equal(x.copy_to_host(stream=stream), ONES)


@where_kernels_run
@pytest.mark.parametrize("kind", ["mapped_array", "managed_array"])
def test_kernels_use_shared_arrays_in_place(cuda, hosted, kind):
    both = getattr(cuda, kind)((2, 4), "f4", order="F", stream=cuda.stream())
    assert isinstance(both, np.ndarray) and both.flags.f_contiguous
    both[:] = [[1], [2]]
    hosted.add_into.forall(4)(both[0], both[1, ::-1])
    both.stream.synchronize()
    assert_array_equal(both, [[1] * 4, [3] * 4])
    copy = both[1] + 1  # ordinary memory, so it is staged
    hosted.add_into.forall(4)(cuda.to_device(ONES), copy)
    assert_array_equal(copy, [5] * 4)
    both[0].copy_to_device(cuda.to_device(7 * ONES))
    assert_array_equal(both[0].copy_to_host(), 7 * ONES)
    assert_array_equal(pickle.loads(pickle.dumps(both)), both)


@pytest.mark.parametrize("kind", ["mapped_array", "managed_array"])
def test_only_views_of_a_shared_array_are_device_memory(cuda, hosted, standin, kind):
    both = getattr(cuda, kind)(8, "f4")
    both[:] = 1
    hosted.add_into[1, 4](both[4:], both[::2])
    assert standin.launches()[0].words[4] == both[4:].ctypes.data
    assert standin.calls("cuMemcpyHtoDAsync") == []
    assert not any(map(cuda.is_cuda_array, [both.copy(), both + 1, both[[0, 1]]]))
    assert cuda.mapped_array_like(np.ones((2, 3)).T, wc=True).strides == (8, 24)
    del both
    cuda.current_context().deallocations.clear()
    assert standin.live()["pinned"] == standin.live()["managed"] == 0


@where_kernels_run
def test_host_arrays_are_mapped_for_a_block(cuda, hosted):
    x, y = np.ones(1 << 16, "f4"), np.zeros(1 << 17, "f4")
    with cuda.mapped(x, y[::2]) as (on_x, on_y):
        hosted.add_into.forall(len(x))(on_x, on_y)
    with cuda.pinned(y), cuda.mapped(x, stream=cuda.stream()) as on_x:
        assert_array_equal(cuda.to_device(y), np.tile([1, 0], len(x)))
        on_x[::2] = 5
    assert_array_equal(x[:2], [5, 1])


def test_pinning_ends_with_its_block_whatever_happens(cuda, standin):
    x = np.ones(4)
    with pytest.raises(KeyError), cuda.pinned(x, np.ones(0), bytearray(4)):
        assert standin.live()["registered"] == 2
        raise KeyError
    with pytest.raises(cuda.CudaError, match="pinned already"), cuda.pinned(x, x):
        pass
    with pytest.raises(TypeError, match="host array"), cuda.pinned(x, cuda.device_array(1)):
        pass
    assert standin.live()["registered"] == 0


@where_kernels_run
def test_hints_are_unwrapped(cuda, hosted):
    x, y = ONES.copy(), ONES.copy()
    hosted.add_into[1, 4](cuda.In(x), cuda.Out(y))
    hosted.add_into[1, 4](cuda.In(cuda.to_device(x)), cuda.InOut(y))
    assert_array_equal(y, 3 * ONES)


def test_an_input_is_not_copied_back(cuda, hosted, standin):
    for hint, copies in (cuda.In, 0), (cuda.Out, 1), (cuda.InOut, 1):
        standin.forget()
        hosted.add_into[1, 4](ONES, hint(ONES.copy()))
        assert len(standin.calls("cuMemcpyDtoHAsync")) == copies


@anywhere
def test_detect_profiling_and_close(cuda, capsys):
    assert cuda.detect() and cuda.cuda_error() is None and cuda.is_float16_supported()
    assert cuda.gpus.lst[0].name in capsys.readouterr().out
    with cuda.profiling():
        kept = cuda.to_device(ONES)
        cuda.device_array(1000)
    cuda.get_current_device().reset()
    cuda.close()
    assert len(cuda.current_context().deallocations) == 0
    assert [part.copy_to_host().size for part in kept.split(3)] == [3, 1]


def test_close_leaves_no_context_and_no_failed_call(cuda, hosted, standin):
    with cuda.profiling(), cuda.gpus[1]:
        hosted.add_into[1, 4](ONES, ONES.copy())
    cuda.close()
    assert cuda.gpus.current is None and standin.live()["depth"] == 0
    hosted.add_into[1, 4](ONES, ONES.copy())
    assert len(standin.calls("cuProfilerStart", "cuProfilerStop")) == 2
    assert [call.name for call in standin.history() if call.status] == []


@on("standin", "cpu")
def test_numbas_errors_catch_ours(cuda, hosted):
    with pytest.raises(cuda.cudadrv.driver.CudaAPIError) as caught:
        hosted.add_into[1, 4, 0, 1 << 30](ONES, ONES.copy())
    assert isinstance(caught.value, ValueError)
    assert caught.value.code == 1 and "shared memory" in caught.value.msg
    assert issubclass(cuda.NoDeviceError, cuda.cudadrv.error.CudaSupportError)
    assert isinstance(cuda.device_array(1), cuda.devicearray.DeviceNDArray)


def test_a_missing_name_says_what_to_use(cuda, standin):
    for name, advice in ("jit", "own source"), ("grid", "inside a kernel"), ("whatever", "dir"):
        with pytest.raises(AttributeError, match=f"'{name}'.*{advice}"):
            getattr(cuda, name)
    with pytest.raises(AttributeError, match="bindings"):
        cuda.current_context().memalloc(8)
    with pytest.raises(AttributeError, match="between processes"):
        cuda.device_array(1).get_ipc_handle()


@with_a_driver
@pytest.mark.parametrize("handle, waits", [(1, True), (None, False)])
def test_a_view_waits_for_the_default_stream_if_that_is_named(cuda, handle, waits):
    driver, x = Driver(), cuda.to_device(ONES)
    interface = x.__cuda_array_interface__ | {"stream": handle}
    driver.stall(0, 0.2)
    cuda.from_cuda_array_interface(interface, x, sync=False)
    assert driver.is_busy(0)
    cuda.from_cuda_array_interface(interface, x)
    assert driver.is_busy(0) != waits


def test_rows_are_copied_one_by_one_if_the_driver_declines_their_pitch(cuda, standin):
    values = np.arange(12.0).reshape(3, 4)
    x = cuda.to_device(values)
    standin.fail("cuMemcpy2DAsync", 1)
    assert_array_equal(x[:, 1:3].copy_to_host(), values[:, 1:3])
    assert standin.calls("cuMemcpy2DAsync")[0].injected
