"""Start the front end's worker as a fork of one process that has Numba loaded already.

A new worker spends over a second on importing Numba and loading its tables. The fork runs the same
module, with the arguments, environment and open files that a new process would have been given.
Builds in a subprocess, and tests that change how Python or Numba starts, get a new process.
"""

import fcntl
import gc
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

WORKER = "cubinet._frontends.numba_cuda.worker"
COMMAND = [sys.executable, "-P", "-m", WORKER]
READ_AT_START = ("CUDA", "LANG", "LC_", "LD_", "NUMBA_", "PYTHON", "TZ")


def _read_at_start(environment):
    """The variables that a fork cannot take on."""
    names = {name for name in environment if name.startswith(READ_AT_START)}
    return {name: environment[name] for name in names - {"PYTHONDONTWRITEBYTECODE"}}


class Fork:
    """What a caller needs of `subprocess.Popen`."""

    def __init__(self, server, command, environment, pass_fds):
        self._connection, theirs = Pipe()
        numbers = [0, 1, 2, *pass_fds]
        with theirs:
            socket.send_fds(server, [b"?"], [theirs.fileno(), *numbers])
        self._connection.send((command[len(COMMAND) :], environment, numbers))
        self.pid, self.returncode = self._connection.recv(), None

    def poll(self):
        return self.wait() if self._connection.closed or self._connection.poll() else None

    def wait(self):
        if self.returncode is None:
            with self._connection:
                self.returncode = self._connection.recv()
        return self.returncode

    def kill(self):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


@contextmanager
def serving():
    """Within this, `subprocess.Popen` gives a `Fork` for the worker's command."""
    real, usual = subprocess.Popen, _read_at_start(os.environ)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    server = started_with = None

    def fork(command, *, pass_fds, env, cwd):
        nonlocal server, started_with
        if server is None:
            with theirs:
                start = [sys.executable, "-P", __file__, str(theirs.fileno())]
                server = real(start, pass_fds=[theirs.fileno()], env=env, cwd=cwd)
            started_with = _read_at_start(env), cwd
        if started_with != (_read_at_start(env), cwd):
            return real(command, pass_fds=pass_fds, env=env, cwd=cwd)
        return Fork(ours, command, env, pass_fds)

    class Popen(real):
        def __new__(cls, args, *rest, **options):
            is_worker = isinstance(args, list) and args[: len(COMMAND)] == COMMAND
            if is_worker and _read_at_start(os.environ) == usual:
                return fork(args, **options)
            return super().__new__(cls)

    subprocess.Popen = Popen
    try:
        with ours, theirs:
            yield
    finally:
        subprocess.Popen = real
        if server:
            server.kill()
            server.wait()


def _load_numba():
    runpy.run_path(os.path.join(os.path.dirname(__file__), "round_trip.py"))["install"]()
    __import__(WORKER, fromlist=["start_numba"]).start_numba()
    del sys.modules[WORKER]  # each fork runs it as __main__
    from numba.cuda.descriptor import cuda_target

    gc.disable()
    cuda_target.typing_context.refresh()
    cuda_target.target_context.refresh()
    gc.freeze()
    gc.enable()


def _wait_for_request(server):
    """Returns only in a fork, which it makes for each request, with the files that came along."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for these forks
    while files := socket.recv_fds(server, 1, 16)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return files
        for file in files:
            os.close(file)
    os._exit(0)


def _become_worker(connection, files):
    """Returns only in one more fork. Its parent stays to report how it ends."""
    arguments, environment, numbers = connection.recv()
    if child := os.fork():
        try:
            for file in files:
                os.close(file)
            connection.send(child)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        finally:
            os._exit(0)
    connection.close()
    # Out of the way first, since a file may have the number that another is to get.
    copies = [fcntl.fcntl(file, fcntl.F_DUPFD, max(numbers) + 1) for file in files]
    for file in files:
        os.close(file)
    for copy, number in zip(copies, numbers, strict=True):
        os.dup2(copy, number)
        os.close(copy)
    sys.argv[1:] = arguments
    os.environ.clear()
    os.environ.update(environment)
    sys.dont_write_bytecode = bool(environment.get("PYTHONDONTWRITEBYTECODE"))


def _serve():
    with socket.socket(fileno=int(sys.argv[1])) as server:
        _load_numba()
        reports, *files = _wait_for_request(server)
    _become_worker(Connection(reports), files)
    runpy.run_module(WORKER, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve()
