"""The front end's process: import a module's kernels, then lower each signature in a fork.

Numba keeps counters and compiled helpers from one kernel to the next. A fork for each signature
starts them all from one state, so that no kernel's code depends on what was compiled before it.
"""

import functools
import gc
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection

from ..._model.architectures import oldest_capability
from ..._model.program import Lowered, LoweredModule
from ..._support import cuda_paths, interrupts, workers
from ..._support.errors import BuildError, Failures
from .. import Job
from . import patches


def main() -> None:
    interrupts.leave_to_parent()
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    os.register_at_fork(after_in_child=connection.close)
    try:
        start_numba()
    except (BuildError, ImportError, RuntimeError) as error:
        _receive(connection)  # if the toolkit is to blame, the build says so first
        connection.send(BuildError(f"numba-cuda does not import in this environment: {error}"))
        return
    job = _receive(connection)
    try:
        with patches.compiling_for(oldest_capability(job.architectures)):
            outcome: object = _run(job, lambda *counts: connection.send(counts))
    except BuildError as error:
        outcome = error
    sys.stdout.flush()
    connection.send(outcome)


def start_numba() -> None:
    """Import Numba and set it up for a build. Most files of this package must wait for this."""
    cuda_paths.load("nvvm", "nvJitLink", "nvrtc")
    # These objects all stay, so searching them for garbage, here and in each fork, is time lost.
    gc.disable()
    patches.import_numba()
    gc.freeze()
    gc.enable()
    from .patches import dispatcher

    dispatcher.install()
    dispatcher.defer_all()


def _receive(connection: Connection) -> Job:
    try:
        job: Job = connection.recv()
    except (EOFError, ConnectionError):  # the build was killed
        raise SystemExit(1) from None
    return job


def _run(job: Job, progress: Callable[[int, int], None]) -> LoweredModule:
    from ..sandbox.importer import Importer
    from . import discovery, lowering, omissions
    from .cache_key import LoweredCache, with_content
    from .patches import dispatcher

    os.chdir(job.project.root)
    importer = Importer(job)
    failures = Failures()
    found, advice = discovery.find(job.module, importer, failures)
    for function in found if job.project.check else ():
        function.requests[:] = (replace(request, check=True) for request in function.requests)
    requests = [request for function in found for request in function.requests]
    cache = LoweredCache(job.cache, oldest_capability(job.architectures), importer.locations)
    lowered: list[Lowered | None] = [cache.get(request) for request in requests]
    missing = [index for index, result in enumerate(lowered) if result is None]

    def lower(request: lowering.Request) -> Lowered:
        result = lowering.lower(request, importer.locations)
        cache.put(request, result)
        return result

    if missing:
        progress(len(requests) - len(missing), len(requests))
        dispatcher.forget_compiled_helpers()
        lowering.warm_up()
    tasks = [
        workers.Task(requests[index].where, functools.partial(lower, requests[index]))
        for index in missing
    ]
    ended = {}
    for index, outcome in workers.outcomes(tasks, job.jobs, tasks_per_worker=1):
        ended[missing[index]] = outcome
        progress(len(requests) - len(missing) + len(ended), len(requests))
    outcomes = (ended.get(index, result) for index, result in enumerate(lowered))
    specs = []
    for function in found:
        pairs = [(request, next(outcomes)) for request in function.requests]
        good = [(request, result) for request, result in pairs if isinstance(result, Lowered)]
        for request, error in () if good and function.guessed else pairs:
            if isinstance(error, BuildError):
                failures.add(request.name, error)
        if function.outline.name not in failures:
            if not function.outline.ufunc:  # whose kernels are none of Numba's
                good = [(q, with_content(q, r, job.module.replace_jit)) for q, r in good]
            specs.append(function.spec([result for _, result in good]))
    if specs or job.module.captures:
        advice += omissions.pardon([each.outline for each in found if each.unasked], failures)
    linked = {path for spec in specs for result in spec.signatures for path in result.linked_files}
    module = LoweredModule(specs, advice, *importer.inputs(linked), importer.packages())
    failures.check(rest=module)
    return module


if __name__ == "__main__":
    main()
