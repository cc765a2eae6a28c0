"""A pytest plugin: start the slowest files first, leave some to --all, and time each file.

A long file that starts last keeps one core busy while the others have nothing left to do.
"""

from collections import Counter

import pytest


def pytest_addoption(parser):
    parser.addini("slowest", "files and folders to start first, in this order", type="linelist")
    parser.addini(
        "thorough", "tests that a run of the whole suite leaves to --all", type="linelist"
    )
    parser.addoption("--all", action="store_true", help="run the tests listed as thorough too")
    parser.addoption(
        "--file-times", type=int, default=0, metavar="N", help="show the N slowest files"
    )


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have most tests
    if config.option.file_times:
        config.pluginmanager.register(FileTimes(config.option.file_times))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    slowest, thorough = config.getini("slowest"), tuple(config.getini("thorough"))
    named = config.args_source == config.ArgsSource.ARGS
    if not (config.option.all or named or config.option.keyword or config.option.markexpr):
        config.hook.pytest_deselected(items=[i for i in items if i.nodeid.startswith(thorough)])
        items[:] = [item for item in items if not item.nodeid.startswith(thorough)]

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
