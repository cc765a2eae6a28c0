"""Devices, contexts, threads, forks and the end of the process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from support.devices import runs_on, with_a_driver

ONES = np.ones(4, "f4")


def in_a_new_process(test):
    """For a test that ruins or resets its context."""
    return pytest.mark.isolated(with_a_driver(test))


@runs_on(standin="torch old_torch cupy interface dlpack")
def test_case_09_the_arrays_device_is_used_and_the_callers_context_kept(kernels, device):
    driver, x = device.driver, device.array(ONES, device=1)
    driver.set_capability(8, 0, device=1)
    device.streams.update({0: driver.stream(0)})
    before = driver.current(), driver.live()["depth"]
    kernels.axpy(1.0, x, x)
    with pytest.raises(ValueError):
        kernels.axpy[1, 2048](1.0, x, x)
    assert (driver.current(), driver.live()["depth"]) == before
    kernels.axpy(1.0, *[device.array(ONES)] * 2)
    assert [(run.device, run.image) for run in driver.launches()] == [(1, "sm_80"), (0, "sm_90")]
    assert (device.host(x) == 2).all()


@runs_on(standin="torch cupy interface dlpack")
def test_case_09_mixed_devices_and_a_foreign_stream_are_refused(kernels, device):
    first, second = device.array(ONES, device=0), device.array(ONES, device=1)
    with pytest.raises(ValueError, match=r"(?s)(?=.*'x')(?=.*'y')(?=.*0)(?=.*1)"):
        kernels.axpy(1.0, first, second)
    with pytest.raises(ValueError, match="stream"):
        kernels.axpy(1.0, first, first, stream=device.driver.stream(1))
    assert device.driver.launches() == []


@runs_on(standin="numpy")
def test_case_09_host_arrays_go_to_the_current_device(kernels, device):
    device.driver.select(1)
    kernels.axpy(1.0, ONES, ONES.copy())
    kernels.idle[1, 1]()
    assert [launch.device for launch in device.driver.launches()] == [1, 1]


@in_a_new_process
def test_a_context_of_the_callers_own_is_used(kernels, device):
    for _ in range(2):
        own = device.driver.get("cuCtxCreate_v2", 0, 0)
        y = ONES.copy()
        kernels.axpy(1.0, ONES, y)
        assert (y == 2).all() and device.driver.current() == own
        device.driver.call("cuCtxDestroy_v2", own)
    if device.kind == "standin":
        assert len({launch.context for launch in device.driver.launches()}) == 2


@runs_on(standin="torch interface numpy", gpu="torch cupy interface numpy")
def test_case_16_a_new_thread_needs_no_context_and_is_left_without_one(kernels, device):
    x, y = device.array(ONES), device.array(ONES)

    def launch():
        kernels.axpy(1.0, x, y)
        return device.driver.current()

    with ThreadPoolExecutor(1) as thread:
        left_current = thread.submit(launch).result()
    assert not left_current or device.name in ("torch", "cupy")  # which may set their own
    assert (device.host(y) == 2).all()


def race(launch, count=32):
    start = Barrier(count)
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(lambda index: (start.wait(), launch(index)), range(count)))


@pytest.mark.parametrize("slow", ["cuInit", "cuLibraryLoadData", "cuKernelGetFunction"])
def test_case_16_racing_first_calls_load_once(kernels, standin, imitate, slow):
    library = imitate("cupy")
    arrays = [library.array(ONES, device=index % 2) for index in range(32)]
    standin.delay(slow, 30)
    race(lambda index: kernels.axpy(index, arrays[index], arrays[index]))
    received = {
        (np.frombuffer(run.parameters[0], "f4")[0], run.words[5]) for run in standin.launches()
    }
    assert received == {(index, x.address) for index, x in enumerate(arrays)}
    assert len(standin.calls("cuLibraryLoadData")) <= 2
    assert sorted(call.device for call in standin.calls("cuKernelGetFunction")) == [0, 1]


@runs_on(cpu="numpy", gpu="torch cupy numpy")
def test_case_16_racing_first_calls_give_their_own_results(copy_of_kernels, device):
    fresh, x = copy_of_kernels(), device.array(ONES)
    arrays = [device.array(ONES) for _ in range(32)]
    race(lambda index: [fresh.axpy(index, x, arrays[index]) for _ in range(10)])
    assert [device.host(y)[0] for y in arrays] == [1 + 10 * index for index in range(32)]


def passes_in_a_fork(check):
    if (child := os.fork()) == 0:
        try:
            check()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.isolated
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("driver", ["standin", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_case_20_a_fork_works_before_the_first_launch_and_says_why_not_after(
    kernels, driver, monkeypatch
):
    monkeypatch.setenv("CUBINET_DEVICE", "cuda")

    def launch():
        kernels.axpy(1.0, ONES, ONES.copy())

    def refused():
        with pytest.raises(kernels.cuda.ForkError, match="spawn"):
            launch()
        assert not kernels.cuda.is_available()

    assert kernels.axpy.signatures
    assert passes_in_a_fork(launch)
    launch()
    assert passes_in_a_fork(refused)
    launch()


def test_case_20_a_fork_after_another_library_started_the_driver_says_so(kernels, imitate):
    x = imitate("cupy").array(ONES)

    def refused():
        with pytest.raises(kernels.cuda.ForkError, match="spawn"):
            kernels.axpy(1.0, x, x)
        for work in lambda: kernels.axpy(1.0, ONES, ONES.copy()), lambda: kernels.cuda.to_device(1):
            with pytest.raises(kernels.cuda.ForkError, match="spawn"):  # and not on the CPU
                work()

    assert passes_in_a_fork(refused)


@in_a_new_process
@pytest.mark.parametrize("current", [True, False])
def test_case_21_kernels_load_again_after_a_reset(kernels, device, current):
    for _ in range(2):
        if not current:
            device.driver.call("cuCtxSetCurrent", None)
        y = ONES.copy()
        kernels.axpy(1.0, ONES, y)  # with no other library to revive the context
        stream = device.driver.stream()
        x, out = device.array(ONES), device.array(np.zeros(2, "i8"))
        with device.driver.on(0):
            x.stream = device.driver.stream()  # so that events are needed
        kernels.axpy(1.0, x, x, stream=stream)
        kernels.use_shared[1, 1, 0, 50_000](out)
        with pytest.raises(ValueError, match="negative"):
            kernels.checked(device.array(np.full(1, -1, "i4")))
        assert (y == 2).all() and (device.host(x) == 2).all() and device.host(out)[0] == 50_000
        device.driver.reset()


@pytest.mark.isolated
@pytest.mark.parametrize("driver", ["standin", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_case_21_exit_with_work_queued_is_quiet(built, driver):
    program = """
import threading, numpy, launch_kernels
from support.driver import Driver
from support.fakes import DLPackArray
driver = Driver()
driver.select()
x, stream = DLPackArray(driver, numpy.ones(4, "f4")), driver.stream()
launch_kernels.axpy(1.0, x, x)
driver.stall(stream)
launch_kernels.axpy(1.0, x, x, stream=stream)
def keep_launching():
    while True:
        launch_kernels.idle[1, 1]()
threading.Thread(target=keep_launching, daemon=True).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@in_a_new_process
def test_case_21_an_earlier_sticky_error_says_to_restart(kernels, device):
    x = device.array(ONES)
    kernels.axpy(1.0, x, x)
    if device.kind == "gpu":
        kernels.store[1, 1](8, 0, 1)
    else:
        device.driver.fail("cuCtxSynchronize", 700)
    assert device.driver.status("cuCtxSynchronize") == 700
    for launch in (lambda: kernels.axpy(1.0, x, x), kernels.idle[1, 1]):
        with pytest.raises(
            kernels.cuda.CudaError, match=r"(?is)(?=.*restart)(?=.*earlier)"
        ) as caught:
            launch()
        assert caught.value.sticky and caught.value.code == 700
    device.driver.synchronize = lambda: None
