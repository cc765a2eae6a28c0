"""Run a test in a process of its own.

The dynamic loader reads LD_LIBRARY_PATH once, and the launcher opens the driver once, so a test of
either needs a new process. A second pytest, started with the right variables, collects the same
tests and forks for each one that it is asked to run. Its reports come back as if made here.
"""

import gc
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection

import pytest

TIMEOUT = 500  # seconds; below pytest-timeout's, which cannot stop a deadlock in C


def failure(item, story):
    return pytest.TestReport(item.nodeid, item.location, {}, "failed", story, "call")


class Server:
    """The handle on one such second pytest."""

    def __init__(self, config, paths, environment, directory):
        self.config = config
        self.log = directory / "log"
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-m", "pytest", "-qq", *map(str, paths)]
        command += [f"--serve-on={theirs.fileno()}", f"--basetemp={directory / 'tmp'}"]
        command += [f"--tb={config.option.tbstyle}", *["--sanitize"] * config.option.sanitize]
        environment = {k: v for k, v in environment.items() if not k.startswith("PYTEST_")}
        with theirs, self.log.open("a") as log:
            self.process = subprocess.Popen(
                command,
                cwd=config.rootpath,
                env=environment,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        self.connection = Connection(ours.detach())

    def run(self, item):
        """The test's reports."""
        os.truncate(self.log, 0)
        try:
            self.connection.send(item.nodeid)
            answer = self.connection.recv()
        except (EOFError, OSError):
            answer = "The process that runs isolated tests has ended."
        if isinstance(answer, str):
            lines = self.log.read_text(errors="replace").splitlines()
            ours = [line for line in lines if "/_pytest/" not in line and "/pluggy/" not in line]
            return [failure(item, "\n".join([answer, *ours]))]
        restore = self.config.hook.pytest_report_from_serializable
        return [restore(config=self.config, data=report) for report in answer]

    def close(self):
        self.connection.close()
        self.process.wait()


def serve(session, descriptor):
    """In the second pytest: answer each test's name with its reports, or with how it died."""
    items = {item.nodeid: item for item in session.items}
    capture = session.config.pluginmanager.getplugin("capturemanager")
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    gc.freeze()  # a collection in a fork would touch, and so copy, every page
    while True:
        try:
            item = items[connection.recv()]
        except EOFError:
            return
        results, sender = multiprocessing.Pipe(duplex=False)
        if (child := os.fork()) == 0:
            try:
                sender.send(_run_here(item))
            finally:
                os._exit(0)
        sender.close()
        if not results.poll(TIMEOUT):
            os.kill(child, signal.SIGABRT)  # faulthandler then shows where each thread is
        try:
            reports = results.recv()
        except EOFError:
            reports = None
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output = capture.read_global_capture()
        connection.send(reports or f"The test's process died ({status}).\n{output.out}{output.err}")


def in_a_fork(function):
    """`function()`, worked out in a copy of this process, which leaves this one as it was."""
    results, sender = multiprocessing.Pipe(duplex=False)
    if (child := os.fork()) == 0:
        try:
            sender.send((function(), None))
        except BaseException:
            sender.send((None, traceback.format_exc()))
        finally:
            os._exit(0)
    sender.close()
    try:
        result, failure = results.recv()
    finally:
        os.waitpid(child, 0)
    assert failure is None, failure
    return result


def _run_here(item):
    config, reports = item.config, []

    class Collector:
        def pytest_runtest_logreport(self, report):
            reports.append(config.hook.pytest_report_to_serializable(config=config, report=report))

    config.pluginmanager.register(Collector())
    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    return reports
