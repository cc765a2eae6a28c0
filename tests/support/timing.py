"""A pytest plugin: start the slowest files first, and report the time of each file.

A long file that starts last keeps one core busy while the others have nothing left to do.
"""

from collections import Counter

import pytest


def pytest_addoption(parser):
    parser.addini("slowest", "files and folders to start first, in this order", type="linelist")
    parser.addoption(
        "--file-times", type=int, default=0, metavar="N", help="show the N slowest files"
    )


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have most tests
    if config.option.file_times:
        config.pluginmanager.register(FileTimes(config.option.file_times))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    slowest = config.getini("slowest")

    def rank(item):
        ranks = (rank for rank, start in enumerate(slowest) if item.nodeid.startswith(start))
        return next(ranks, len(slowest))

    if hasattr(config, "workerinput"):  # one process gains nothing from another order
        items.sort(key=rank)


class FileTimes:
    def __init__(self, count):
        self._count, self._seconds = count, Counter()

    def pytest_runtest_logreport(self, report):
        self._seconds[report.nodeid.partition("::")[0]] += report.duration

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section(f"slowest files, of {self._seconds.total():.0f}s in all")
        for file, seconds in self._seconds.most_common(self._count):
            terminalreporter.line(f"{seconds:6.1f}s {file}")
