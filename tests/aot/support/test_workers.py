import multiprocessing
import os
import signal
import time

import pytest

from cubinet._support import workers
from cubinet._support.errors import BuildError
from cubinet._support.workers import Task


def run(*functions, jobs=2, tasks_per_worker=10):
    tasks = [Task(f"task {index}", function) for index, function in enumerate(functions)]
    return dict(workers.run(tasks, jobs, tasks_per_worker=tasks_per_worker))


def test_tasks_run_in_as_many_processes_as_asked():
    assert len({*run(*[os.getpid] * 6).values()} - {os.getpid()}) == 2
    assert len({*run(*[os.getpid] * 6, tasks_per_worker=1).values()}) == 6


def test_a_crash_names_its_task_and_stops_the_others():
    with pytest.raises(BuildError, match=r"task 1: the compiler crashed \(Killed.*--jobs"):
        run(lambda: time.sleep(3600), lambda: os.kill(os.getpid(), signal.SIGKILL))


def test_a_fault_of_our_own_keeps_its_traceback():
    with pytest.raises(RuntimeError, match=r"(?s)task 0: a fault in cubinet.*ZeroDivisionError"):
        run(lambda: 1 / 0)


def test_the_number_of_jobs_from_the_environment(monkeypatch):
    monkeypatch.setenv("CUBINET_JOBS", " 3 ")
    assert workers.default_jobs() == 3
    monkeypatch.setenv("CUBINET_JOBS", "0")
    with pytest.raises(BuildError, match="CUBINET_JOBS must be a positive"):
        workers.default_jobs()


def test_a_worker_of_a_pool_can_run_tasks():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(run, [int]) == {0: 0}


def test_the_other_tasks_can_go_on_after_a_failure():
    def fail():
        raise BuildError("no")

    tasks = [Task("a", fail), Task("b", lambda: os._exit(3)), Task("c", int)]
    ended = dict(workers.outcomes(tasks, 1, tasks_per_worker=10))
    assert [*map(str, ended.values())] == ["no", "b: the compiler crashed (exit status 3).", "0"]
