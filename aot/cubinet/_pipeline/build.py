"""What the stages of one build share."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from .. import __version__
from .._model.architectures import Architecture
from .._support import workers
from .._support.cache import Cache
from .._support.errors import BuildError, context
from .._targets import Target
from .._targets.cpu.target import CpuTarget
from .._targets.cuda.target import CudaTarget

Progress = Callable[[str, int, int], None]  # a stage, its steps done, and all its steps
Result = TypeVar("Result")


@dataclass(frozen=True)
class Build:
    targets: tuple[Target, ...]
    architectures: tuple[Architecture, ...]
    tools: dict[str, str]  # every tool that decides an image -> its version
    cache: Cache
    jobs: int
    progress: Progress

    @classmethod
    def prepare(
        cls,
        frontend_tools: dict[str, str],
        architectures: Sequence[Architecture] | None,
        *,
        cpu_triple: str | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Find the targets' tools, and check `architectures`. None leaves them to the targets."""
        targets: tuple[Target, ...] = CudaTarget(), CpuTarget(cpu_triple)
        tools = {"cubinet": __version__, "python": "{}.{}".format(*sys.version_info)}
        tools |= frontend_tools
        for target in targets:
            tools |= target.tools()
        chosen = tuple(each for target in targets for each in target.select(architectures))
        jobs = jobs or workers.default_jobs()
        return cls(targets, chosen, tools, Cache.open(tools), jobs, progress or (lambda *_: None))

    def run(
        self,
        stage: str,
        tasks: Sequence[workers.Task[Result]],
        keys: Sequence[str | None],
        *,
        tasks_per_worker: int,
    ) -> list[Result | BuildError]:
        """Each task's outcome: from the cache under its key, if it has one, or from a worker."""

        def make(index: int) -> Result:
            with context(tasks[index].label):
                result = tasks[index].run()
            if key := keys[index]:
                self.cache.put(key, result)
            return result

        results = [self.cache.get(key) if key else None for key in keys]
        missing = [index for index, result in enumerate(results) if result is None]
        work = [workers.Task(tasks[i].label, functools.partial(make, i)) for i in missing]
        finished = workers.outcomes(work, self.jobs, tasks_per_worker=tasks_per_worker)
        for done, (index, result) in enumerate(finished, 1):
            results[missing[index]] = result
            self.progress(stage, done, len(work))
        return [result for result in results if result is not None]
