"""Run tasks in forked processes, and say which task a crash belongs to.

The standard pools do not: they hang or fail as a whole when a compiler takes its process down.
"""

import gc
import multiprocessing
import os
import signal
import sys
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from . import interrupts
from .errors import BuildError

Result = TypeVar("Result")

_OBJECTS_PER_COLLECTION = 100_000  # IR is many small objects, which Python would search too often


@dataclass(frozen=True)
class Task(Generic[Result]):
    label: str  # what to call it if it crashes
    run: Callable[[], Result]


def default_jobs() -> int:
    text = os.environ.get("CUBINET_JOBS", "").strip()
    if text and not (text.isdecimal() and int(text)):
        raise BuildError(f"CUBINET_JOBS must be a positive whole number, not {text!r}.")
    return int(text) if text else len(os.sched_getaffinity(0))


def cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exit status {exit_code}"
    hint = "; if memory ran out, lower --jobs" if exit_code == -signal.SIGKILL else ""
    return f"{signal.strsignal(-exit_code)}{hint}"


def run(
    tasks: Sequence[Task[Result]], jobs: int, *, tasks_per_worker: int
) -> Iterator[tuple[int, Result]]:
    """Yield each task's index and result as it ends. The first failure stops them all."""
    with closing(outcomes(tasks, jobs, tasks_per_worker=tasks_per_worker)) as ended:
        for index, outcome in ended:
            if isinstance(outcome, BuildError):
                raise outcome
            yield index, outcome


def outcomes(
    tasks: Sequence[Task[Result]], jobs: int, *, tasks_per_worker: int
) -> Generator[tuple[int, Result | BuildError], None, None]:
    """Yield each task's index as it ends, with its result or its error."""
    waiting = deque(range(len(tasks)))
    busy: dict[Any, _Worker] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                worker = _Worker(tasks, list(busy))
                busy[worker.connection] = worker
                worker.begin(waiting.popleft())
            for connection in wait(list(busy)):
                worker = busy[connection]
                finished = worker.index, worker.result()
                if waiting and worker.begun < tasks_per_worker and worker.exit_code is None:
                    worker.begin(waiting.popleft())
                else:
                    busy.pop(connection).stop()
                yield finished
    finally:
        for worker in busy.values():
            worker.stop()


class _Worker:
    def __init__(self, tasks: Sequence[Task[Any]], siblings: list[Connection]) -> None:
        self.tasks = tasks
        self.index = self.begun = 0
        self.connection, theirs = multiprocessing.Pipe()
        self.exit_code: int | None = None
        self.pid = _fork(lambda: _serve(tasks, theirs, [self.connection, *siblings]))
        theirs.close()

    def begin(self, index: int) -> None:
        self.index = index
        self.begun += 1
        self.connection.send(index)

    def result(self) -> Any:
        try:
            outcome = self.connection.recv()
        except (EOFError, ConnectionError):
            label, cause = self.tasks[self.index].label, cause_of_death(self._wait())
            return BuildError(f"{label}: the compiler crashed ({cause}).")
        if isinstance(outcome, RuntimeError):
            raise outcome
        return outcome

    def stop(self) -> None:
        if self.exit_code is None:
            os.kill(self.pid, signal.SIGKILL)
            self._wait()
        self.connection.close()

    def _wait(self) -> int:
        self.exit_code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.exit_code


def _fork(main: Callable[[], None]) -> int:
    """Run `main` in a child, and return its id. `multiprocessing` would refuse a pool's worker."""
    sys.stdout.flush()
    sys.stderr.flush()
    collecting = gc.isenabled()
    gc.disable()  # the parent's garbage may hold the driver's handles, which a child must not free
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads
            pid = os.fork()
        if pid == 0:
            try:
                gc.freeze()
                gc.set_threshold(_OBJECTS_PER_COLLECTION)
                gc.enable()
                main()
            except Exception:  # such as a result that does not pickle
                traceback.print_exc()
            finally:
                os._exit(1)
        return pid
    finally:
        if collecting:
            gc.enable()


def _serve(tasks: Sequence[Task[Any]], connection: Connection, inherited: list[Connection]) -> None:
    interrupts.leave_to_parent()
    for other in inherited:  # so that a worker sees the end of a parent that was killed
        other.close()
    try:
        while True:
            connection.send(_outcome(tasks[connection.recv()]))
    except (EOFError, ConnectionError):
        return


def _outcome(task: Task[Any]) -> Any:
    try:
        return task.run()
    except BuildError as error:
        return error
    except MemoryError:
        return BuildError(f"{task.label}: there is not enough memory. Try fewer --jobs.")
    except Exception:
        return RuntimeError(f"{task.label}: a fault in cubinet:\n{traceback.format_exc()}")
    finally:
        sys.stdout.flush()
