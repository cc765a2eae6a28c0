"""Import many small projects as a build would, for the price of starting Numba once."""

import json
import multiprocessing
import os
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path


def write_files(directory, files):
    for name, text in files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")
    return Path(directory)


class Discoverer:
    """Calling it with a project gives its "error", or its "kernels" and "warnings"."""

    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(self, project):
        print(project, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


def _discover(job, connection):
    from cubinet._frontends import RetryError
    from cubinet._frontends.numba_cuda import discovery
    from cubinet._frontends.sandbox import importer
    from cubinet._support.errors import BuildError, Failures

    os.dup2(2, 1)
    os.chdir(job.project.root)
    try:
        failures = Failures()
        found, advice = discovery.find(job.module, importer.Importer(job), failures)
        failures.check()
    except RetryError as retry:
        return connection.send(retry)
    except BuildError as error:
        return connection.send({"error": str(error)})
    kernels = {
        item.outline.name: {
            "captured": item.outline.captured,
            "signatures": [request.signature.text for request in item.requests],
        }
        for item in found
    }
    warnings = [f"{note.file}:{note.line}: {note.message}" for note in advice]
    return connection.send({"kernels": kernels, "warnings": warnings})


def _in_a_fork(job):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_discover, args=(job, theirs))
    process.start()
    theirs.close()
    outcome = ours.recv()
    process.join()
    return (
        outcome if isinstance(outcome, dict) else _in_a_fork(replace(job, answers=outcome.args[0]))
    )


def _serve():
    from cubinet._frontends import Job
    from cubinet._frontends.numba_cuda import patches, worker
    from cubinet._model import architectures, settings
    from cubinet._support.cache import Cache

    worker.start_numba()
    import cubinet._frontends.numba_cuda.discovery  # noqa: F401

    with patches.compiling_for((8, 0)):
        for line in sys.stdin:
            project = settings.load(Path(line.rstrip("\n")))
            module = next(iter(project.modules.values()))
            listed = project.architectures or architectures.parse("sm_80 sm_90")
            print(json.dumps(_in_a_fork(Job(project, module, listed, 2, Cache()))), flush=True)


if __name__ == "__main__":
    _serve()
