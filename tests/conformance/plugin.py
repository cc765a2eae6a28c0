"""The pytest plug-in: it leaves out the excluded tests, and keeps the journal."""

import gc
import os
import time

import numba.cuda  # noqa: F401  (`cubinet run` starts here, and imports `watching`)
import pytest

from cubinet._run import launcher

from . import exceptions, journal, watching

# Each compiles dozens of kernels. Started late, one would run on alone long after the rest.
SLOW = ("test_array_alignment_", "test_fancy_creation_readout", "test_loads", "test_stores")

reports = []  # of the current test: its phases and subtests


def pytest_addoption(parser):
    parser.addoption("--passed-in", help="leave out the tests that this journal has as passed")
    parser.addoption("--part", help="K/N: only every Nth test, starting at the Kth")


def name_of(item):
    return "::".join([item.path.name, *item.nodeid.split("::")[1:]])


def pytest_collection_finish(session):
    journal.note("collected", tests=list(map(name_of, session.items)))
    gc.freeze()  # a fork then copies fewer pages


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    earlier = journal.read(config.option.passed_in) if config.option.passed_in else {}
    done = {name for name, result in earlier.items() if result.outcome == "passed"}
    first, step = map(int, config.option.part.split("/"))
    items[:] = [item for item in items[first - 1 :: step] if name_of(item) not in done]
    for item in items:
        if group := exceptions.find("excluded", name_of(item)):
            item.add_marker(pytest.mark.skip(reason=group["reason"]))
    # xdist first gives each worker an equal run of the tests.
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    slow = [item for item in items if item.name.startswith(SLOW)]
    for item in slow:
        items.remove(item)
    for number, item in enumerate(slow):
        items.insert(number * (len(items) + len(slow)) // workers + 1, item)


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """numba-cuda's tests need this from a conftest.py that its wheel lacks."""
    request.cls._dump_failed_filechecks = False


def pytest_runtest_setup(item):
    unchecked = os.environ["CUBINET_DEVICE"] == "cpu" and not launcher.is_checked()
    if unchecked and (group := exceptions.find("out_of_bounds", name_of(item))):
        raise IndexError(group["reason"])


def pytest_runtest_logreport(report):
    if journal.TEST in os.environ:  # and not in xdist's controller
        reports.append(report)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    name = os.environ[journal.TEST] = name_of(item)
    journal.note("started")
    reports.clear()
    started = time.monotonic()
    result = yield
    failures = [report.longreprtext for report in reports if report.failed]
    if better := failures == ["Unexpected success"]:  # it passes, though it fails under the JIT
        failures.clear()
    watching.note_launches()
    if fault := watching.fault():
        failures.append(fault)
    if failures:
        outcome = "failed"
    elif exceptions.find("excluded", name):
        outcome = "excluded"
    else:
        ran = better or any(report.when == "call" and report.passed for report in reports)
        outcome = "passed" if ran else "skipped"
    detail = "\n".join(failures[:3])
    journal.note("ended", outcome=outcome, detail=detail, seconds=time.monotonic() - started)
    del os.environ[journal.TEST]
    if fault:
        os._exit(1)  # the context is lost, and xdist starts another worker
    return result
