"""A pytest plugin: with --strict-skips, only a test marked `gpu` may skip.

A missing tool is a skip on a contributor's machine. In CI it would hide that a test never runs.
"""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips", action="store_true", help="fail a test that skips, unless it needs a GPU"
    )


def pytest_configure(config):
    if config.option.strict_skips:
        config.pluginmanager.register(StrictSkips())


class StrictSkips:
    def __init__(self):
        self._must_run = set()  # stays empty in xdist's main process, whose workers decide

    def pytest_itemcollected(self, item):
        if item.get_closest_marker("gpu") is None:
            self._must_run.add(item.nodeid)

    # Not in pytest_runtest_makereport: an isolated test's reports are made by another pytest.
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report):
        if report.nodeid in self._must_run:
            _refuse_skip(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        report = yield
        _refuse_skip(report)
        return report


def _refuse_skip(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{path}:{line}: {reason}\nOnly a test marked `gpu` may skip here."
