"""Follow new locators as a build would, to see whether they lead to the kernels that were seen.

This is the main file of a process, which gets a `Job` and gives an `Outcome` for each kernel.
"""

import os
import sys
from multiprocessing.connection import Connection

from ...._model.architectures import oldest_capability
from ...._model.uses import Outcome
from ...._support import interrupts
from ...._support.errors import BuildError
from ... import Job
from .. import patches, worker


def main() -> None:
    interrupts.leave_to_parent()
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    worker.start_numba()
    job: Job = connection.recv()
    with patches.compiling_for(oldest_capability(job.architectures)):
        _follow(job, connection)
    connection.send(None)


def _follow(job: Job, connection: Connection) -> None:
    from ...sandbox.guesses import answers
    from ...sandbox.importer import Importer
    from .. import recorded_values, references
    from ..patches import fake_device

    os.chdir(job.project.root)
    importer = Importer(job)
    fake_device.install(job.architectures)
    importer.run_setup()
    kernels = {}
    for name, settings in job.module.kernels.items():
        try:
            importer.resolve(f"{str(settings.origin).partition(':')[0]}:__name__")
        except BuildError:
            continue  # the build will say what it needs, such as a stub
        try:
            kernels[name] = references.load(settings, importer)
        except BuildError as error:
            if not answers.made:  # or a build may yet find it, with other answers from its stubs
                connection.send((name, Outcome(problem=str(error).strip())))
    references.undo_swap(importer)
    for name, kernel in kernels.items():
        connection.send(
            (name, Outcome(recorded_values.of(kernel), recorded_values.code_of(kernel)))
        )


if __name__ == "__main__":
    main()
