"""Faults, printing, and how a launch on the processor shares the process."""

import multiprocessing
import os
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytestmark = [pytest.mark.isolated, pytest.mark.filterwarnings("ignore:.*PTX")]


@pytest.mark.parametrize(
    ("how", "waits"),
    [(0, "syncwarp with mask 0xffffffff"), (1, "syncthreads_count"), (2, "mask 0x00000018")],
)
def test_a_barrier_that_cannot_complete_is_an_error(on_cpu, how, waits):
    out = np.zeros(5, np.int64)
    with pytest.raises(RuntimeError, match=r"(?s)stuck.*block \(0, 3, 0\)") as caught:
        on_cpu.stuck[(1, 5), 64](out, 3, how)
    assert "thread (0, 0, 0) waits in syncthreads, but thread (35, 0, 0)" in str(caught.value)
    assert waits in str(caught.value)

    on_cpu.stuck[(1, 5), 64](out, -1, 0)
    assert out.all()


def test_a_grid_sync_that_a_block_skips_is_an_error(on_cpu):
    with pytest.raises(RuntimeError, match=r"(?s)stuck_grid.*\(2, 0, 0\) has exited"):
        on_cpu.stuck_grid[4, 8](2)


@pytest.mark.parametrize(("value", "error"), [(-1, ValueError), (0, ZeroDivisionError)])
def test_an_exception_names_its_thread_and_is_then_forgotten(kernels, value, error):
    data = np.full((6, 8), 5)
    data[5, 1] = value
    with pytest.raises(error, match=r"tid=\[0, 2, 1\] ctaid=\[0, 1, 0\]"):
        kernels.checked[(2, 2), (4, 3)](data)

    data[:] = 5
    kernels.checked[(2, 2), (4, 3)](data)
    assert (data == 12).all()


def test_print_writes_whole_lines_before_the_launch_returns(on_cpu, capfd):
    on_cpu.speak[100, (3, 1, 1)](250, 1.5, 2**64 - 1)
    assert sorted(capfd.readouterr().out.splitlines()) == sorted(
        f"100% é @function.1( addrspace(3) {-i} 1.500000 {2**64 - 1} True (3, 1, 1)"
        for i in range(250)
    )


def test_launch_bounds_limit_the_block(on_cpu):
    out = np.zeros(1, np.int64)
    on_cpu.bounded.forall(1000)(out)
    assert out[0] == 96
    with pytest.raises(ValueError, match="96"):
        on_cpu.bounded[1, 97](out)


def test_launches_past_a_gpus_limits_are_refused(on_cpu):
    with pytest.raises(ValueError, match="shared"):
        on_cpu.both_kinds_of_shared[1, 1, 0, 227 * 1024](np.zeros((1, 3), np.int64))
    with pytest.raises(ValueError, match="cooperative"):
        on_cpu.stuck_grid[257, 1024](-1)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def check_that_blocks_run_at_once(module):
    flags = np.zeros(min(len(os.sched_getaffinity(0)), 4) + 1, np.int32)
    with ThreadPoolExecutor() as pool:
        launch = pool.submit(module.until_told[flags.size - 1, 1], flags)
        try:
            wait_until(flags[:-1].all)  # which also needs the GIL
        finally:
            flags[-1] = 1
        launch.result()


def test_blocks_run_at_once_without_the_gil_and_again_after_a_fork(on_cpu):
    check_that_blocks_run_at_once(on_cpu)
    child = multiprocessing.get_context("fork").Process(
        target=check_that_blocks_run_at_once, args=[on_cpu]
    )
    child.start()
    child.join()
    assert child.exitcode == 0


def test_launches_from_many_threads_keep_their_memory_and_errors_apart(on_cpu):
    def work(number):
        for _ in range(30):
            data = np.full(20 * 64, float(number))
            on_cpu.reverse[20, 64](data, 3)
            assert (data == number + 3).all()
            try:
                on_cpu.checked[(4, 4), (2, 2)](np.full((8, 8), number % 2))
            except ZeroDivisionError:
                assert number % 2 == 0
            else:
                assert number % 2 == 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.parametrize("endless", ["grid", "block"])
def test_ctrl_c_stops_a_launch(on_cpu, endless):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    out = np.zeros(1, np.int64)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        if endless == "grid":
            on_cpu.mark_last[(2**31 - 1, 65535), 1](out)
        else:
            on_cpu.sleep_until_told[1000, 1024](np.zeros(1, np.int32))
    on_cpu.mark_last[9, 1](out)
    assert out[0] == 8


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_grid(on_cpu):
    def peak_after(blocks):
        on_cpu.stuck[(blocks, 1), 64](out, -1, 0)
        on_cpu.mark_last[100 * blocks, 1](out)
        assert out[0] == 100 * blocks - 1
        on_cpu.long_tally[blocks // 200, 1](out, 40_000)
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    out = np.zeros(1, np.int64)
    small = peak_after(1000)
    assert peak_after(100_000) - small < 1024  # KiB
