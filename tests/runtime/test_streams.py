"""Which stream a launch goes on, how it is ordered with other work, and graph capture.

A stalled stream makes a wrong order give a wrong result on a GPU. On the stand-in, the `device`
fixture looks for work that nothing orders.
"""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from support.devices import IMITATED, runs_on, with_a_driver, with_device_arrays
from support.libraries import open_library

ZEROS = np.zeros(8, "f4")
with_own_streams = runs_on(standin="torch old_torch cupy interface", gpu="torch cupy numba")


@pytest.fixture
def axpy(kernels, device):
    """Loaded already, because loading may wait for the device."""
    kernels.axpy(0.0, *[device.array(ZEROS)] * 2)
    return kernels.axpy


def fill_slowly(device, array, stream):
    device.driver.stall(stream)
    one = int(np.float32(1).view("u4"))
    device.driver.call("cuMemsetD32Async", device.address(array), one, ZEROS.size, stream)


def snapshot(device, source, target, stream):
    addresses = device.address(target), device.address(source)
    device.driver.call("cuMemcpyDtoDAsync_v2", *addresses, ZEROS.nbytes, stream)


@with_device_arrays
def test_case_01_a_launch_follows_a_slow_producer_without_a_host_wait(axpy, device):
    with device.on_new_stream() as stream:
        x, y = device.array(ZEROS), device.array(ZEROS)
        fill_slowly(device, x, stream.handle)
        axpy(2.0, x, y)
        assert device.driver.is_busy(stream.handle)
    assert (device.host(y) == 2).all()


@runs_on(standin="torch old_torch cupy interface exchange")
def test_case_01_the_launch_is_on_the_current_stream_itself(axpy, device):
    with device.on_new_stream() as stream:
        x = device.array(ZEROS)
        device.driver.forget()
        for launch in (axpy, axpy.forall(8), axpy[1, 8], axpy[1, 8, 0], axpy.forall(8, 0, 0)):
            launch(1.0, x, x)
    assert [launch.stream for launch in device.driver.launches()] == [stream.handle] * 5
    assert device.driver.calls("cuEventRecord") == []


@runs_on(standin="jax")
def test_case_01_a_launch_follows_jaxs_pending_work(kernels, device):
    torch = open_library("torch", "standin", device.driver)
    with device.on_new_stream() as jax_stream, torch.on_new_stream():
        x, y = device.array(ZEROS), torch.array(ZEROS)
        fill_slowly(device, x, jax_stream.handle)
        kernels.axpy(2.0, x, y)
    assert (torch.host(y) == 2).all()


@with_own_streams
def test_an_explicit_stream_in_any_form(axpy, device):
    x, y = device.array(ZEROS), device.array(ZEROS)
    with device.on_new_stream() as stream:
        pass
    protocol = SimpleNamespace(__cuda_stream__=lambda: (0, stream.handle))
    fill_slowly(device, x, stream.handle)
    for form in (stream.handle, stream.native, protocol):
        axpy(1.0, x, y, stream=form)
        axpy[1, 8, form](1.0, x, y)
        axpy.forall(8, stream=form)(1.0, x, y)
    assert device.driver.is_busy(stream.handle)
    assert (device.host(y) == 9).all()
    if device.kind == "standin":
        assert {launch.stream for launch in device.driver.launches()[1:]} == {stream.handle}


@runs_on(standin="torch")
def test_the_default_streams_and_things_that_are_no_stream(axpy, device):
    x = device.array(ZEROS)
    with device.on_new_stream() as current:
        for given, used in [(None, current.handle), (0, current.handle), (1, 1), (2, 2)]:
            axpy(1.0, x, x, stream=given)
            assert device.driver.launches()[-1].stream == used
    answers = [(1, 0), (0,), None, (0, "1"), (0, -1)]
    broken = [SimpleNamespace(__cuda_stream__=lambda answer=answer: answer) for answer in answers]
    for stream in ["default", 1.5, -1, 2**64, object(), *broken]:
        with pytest.raises((TypeError, ValueError, OverflowError), match="stream"):
            axpy(1.0, x, x, stream=stream)


@runs_on(standin="torch cupy interface", gpu="torch cupy numba")
@pytest.mark.parametrize("slow", ["input", "output"])
def test_case_07_two_libraries_streams_are_ordered_before_and_after(axpy, device, slow):
    other = open_library("cupy" if device.name == "torch" else "torch", device.kind, device.driver)
    other.driver = device.driver
    with device.on_new_stream() as ours, other.on_new_stream() as theirs:
        x = device.array(ZEROS + (slow != "input"))
        y, their_view = other.array(ZEROS + (slow != "output")), other.array(ZEROS)
        fill_slowly(*((device, x, ours.handle) if slow == "input" else (other, y, theirs.handle)))
        axpy(2.0, x, y)
        snapshot(other, y, their_view, theirs.handle)
        device.driver.call("cuMemsetD8Async", device.address(x), 0, ZEROS.nbytes, ours.handle)
        assert device.driver.is_busy(ours.handle) and device.driver.is_busy(theirs.handle)
    assert (other.host(their_view) == 3).all()
    assert not device.host(x).any()


@runs_on(standin="numba", gpu="numba")
@pytest.mark.parametrize("explicit", [False, True])
def test_case_07_work_on_numbas_default_stream_is_ordered_too(axpy, device, explicit):
    torch = open_library("torch", device.kind, device.driver)
    x = device.array(ZEROS)
    with torch.on_new_stream() as stream:
        y = torch.array(ZEROS)
        fill_slowly(device, x, 1)
        axpy(2.0, x, y, stream=stream.handle if explicit else None)
    assert (torch.host(y) == 2).all()


@runs_on(standin="cupy")
def test_the_legacy_stream_and_a_blocking_one_need_no_events(axpy, device):
    x, blocking = device.array(ZEROS), device.driver.stream(blocking=True)
    fill_slowly(device, x, 1)
    axpy(1.0, x, x, stream=blocking)
    axpy(1.0, x, x)
    assert device.driver.calls("cuEventRecord") == []


@with_own_streams
def test_case_14_the_owners_stream_waits_before_it_reuses_a_temporary(axpy, device):
    side = device.driver.stream()
    with device.on_new_stream() as owner:
        x, y = device.array(ZEROS + 1), device.array(ZEROS)
        device.driver.stall(side)
        axpy(2.0, x, y, stream=side)
        # What a caching allocator would do with x's memory, were x dropped here.
        device.driver.call("cuMemsetD8Async", device.address(x), 0, ZEROS.nbytes, owner.handle)
    assert (device.host(y) == 2).all()


@runs_on(standin="dlpack jax", gpu="dlpack")
def test_case_14_a_dlpack_temporary_lives_until_the_kernel_has_run(kernels, device):
    other = open_library("interface", device.kind, device.driver)
    x, y, side = device.array(ZEROS + 1), other.array(ZEROS), device.driver.stream()
    kernels.axpy(0.0, y, y)
    device.driver.synchronize()
    device.driver.stall(side)
    kernels.axpy(2.0, x, y, stream=side)
    temporary = weakref.ref(x)
    del x
    assert temporary() is not None
    assert (other.host(y) == 2).all()
    kernels.axpy(0.0, y, y)
    assert temporary() is None


def test_case_14_a_temporary_outlives_the_kernel_even_if_no_event_can_be_made(
    kernels, standin, imitate
):
    x = imitate("dlpack").array(ZEROS)
    standin.fail("cuEventCreate", 2)
    with pytest.raises(kernels.cuda.CudaError):
        kernels.axpy(1.0, x, x)
    (launch,) = standin.launches()
    assert any(call.host_waits for call in standin.calls()[standin.calls().index(launch) :])


def test_case_21_a_reset_lets_go_of_held_temporaries(kernels, standin, imitate):
    library = imitate("dlpack")
    standin.select()
    x = library.array(ZEROS)
    standin.stall(1)
    kernels.axpy(1.0, x, x)
    temporary = weakref.ref(x)
    del x
    standin.reset()
    kernels.idle[1, 1]()
    assert temporary() is None


@runs_on(standin=IMITATED, gpu="torch cupy interface dlpack")
def test_case_15_the_first_launch_can_be_captured_and_replayed(copy_of_kernels, device):
    fresh = copy_of_kernels()
    with device.on_new_stream() as stream:
        x, y = device.array(ZEROS + 1), device.array(ZEROS)
        explicit = stream.handle if "dlpack" in device.name else None  # it names no stream
        with device.driver.capture(stream.handle) as replay:
            fresh.axpy(1.0, x, y, stream=explicit)
            fresh.axpy[1, 8, explicit](2.0, x, y)
        assert not device.host(y).any()
        replay()
        replay()
    assert (device.host(y) == 6).all()


@runs_on(standin="torch", gpu="torch")
@pytest.mark.parametrize("blocking", [False, True])
def test_case_15_a_capture_takes_arrays_of_a_library_that_knows_nothing_of_it(
    axpy, device, blocking
):
    cupy = open_library("cupy", device.kind, device.driver)
    x, y, stream = (
        cupy.array(ZEROS + 1),
        device.array(ZEROS),
        device.driver.stream(blocking=blocking),
    )
    with device.driver.capture(stream) as replay:
        axpy(2.0, x, y, stream=stream)
    replay()
    assert (device.host(y) == 2).all()


@with_a_driver
def test_case_15_what_cannot_be_captured_leaves_the_capture_intact(kernels, device):
    with device.on_new_stream() as stream:
        x, integers = device.array(ZEROS + 1), device.array(np.ones(8, "i4"))
        with device.driver.capture(stream.handle) as replay:
            for launch in (lambda: kernels.checked(integers), lambda: kernels.axpy(1, ZEROS, x)):
                with pytest.raises(kernels.cuda.CudaError, match="captur"):
                    launch()
            kernels.axpy(1.0, x, x)
        replay()
    assert (device.host(x) == 2).all()


@runs_on(standin="dlpack", gpu="dlpack")
def test_case_15_tensors_held_from_earlier_launches_do_not_break_a_capture(kernels, device):
    x, y = device.array(ZEROS + 1), device.array(ZEROS + 1)
    earlier, stream = device.driver.stream(), device.driver.stream()
    kernels.cuda.preload(kernels.axpy)
    device.driver.stall(earlier)
    kernels.axpy(1.0, x, x, stream=earlier)
    with device.driver.capture(stream) as replay:
        kernels.axpy(2.0, y, y, stream=stream)
    replay()
    assert (device.host(x) == 2).all() and (device.host(y) == 3).all()


@runs_on(gpu="torch")
def test_case_15_a_torch_graph_holds_the_first_launch(copy_of_kernels, device):
    fresh, graph = copy_of_kernels(), device.torch.cuda.CUDAGraph()
    x, y = device.array(ZEROS + 1), device.array(ZEROS)
    with device.torch.cuda.graph(graph):
        fresh.axpy(1.0, x * 2, y)
    for _ in range(3):
        graph.replay()
    assert (device.host(y) == 6).all()


@runs_on(standin="numba")
def test_numbas_default_stream_object_is_the_legacy_stream(kernels, device):
    x = device.array(np.ones(4, "f4"))
    x.stream = 0  # which the interface forbids, and Numba gives
    kernels.axpy(1.0, x, x)
    assert [launch.stream for launch in device.driver.launches()] == [1]
