"""Run tasks in forked processes, and say which task a crash belongs to.

The standard pools do not: they hang or fail as a whole when a compiler takes its process down.
"""

import multiprocessing
import os
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from .errors import BuildError, context

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(Generic[Result]):
    label: str  # what to call it if it crashes
    run: Callable[[], Result]


def default_jobs() -> int:
    text = os.environ.get("CUBINET_JOBS", "").strip()
    if text and not (text.isdecimal() and int(text)):
        raise BuildError(f"CUBINET_JOBS must be a positive whole number, not {text!r}.")
    return int(text) if text else len(os.sched_getaffinity(0))


def cause_of_death(exit_code: int | None) -> str:
    if exit_code is None or exit_code >= 0:
        return f"exit status {exit_code}"
    hint = "; if memory ran out, lower --jobs" if exit_code == -signal.SIGKILL else ""
    return f"{signal.strsignal(-exit_code)}{hint}"


def run(
    tasks: Sequence[Task[Result]], jobs: int, *, tasks_per_worker: int
) -> Iterator[tuple[int, Result]]:
    """Yield each task's index and result as it ends. The first failure stops them all."""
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
                if waiting and worker.begun < tasks_per_worker:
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
        self.process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(tasks, theirs, [self.connection, *siblings])
        )
        self.process.start()
        theirs.close()

    def begin(self, index: int) -> None:
        self.index = index
        self.begun += 1
        self.connection.send(index)

    def result(self) -> Any:
        try:
            outcome = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            with context(self.tasks[self.index].label):
                cause = cause_of_death(self.process.exitcode)
                raise BuildError(f"the compiler crashed ({cause}).") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def _serve(tasks: Sequence[Task[Any]], connection: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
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
    except Exception:
        return RuntimeError(f"{task.label}: a fault in cubinet:\n{traceback.format_exc()}")
    finally:
        sys.stdout.flush()
