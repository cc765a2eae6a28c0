"""Rebuild a wheel with no cache, and fail unless the bytes are the same."""

import argparse
import calendar
import tempfile
from pathlib import Path

from .._inspect import diff, wheel_reader
from .._support import console, interrupts, patches
from .._support.errors import BuildError, context
from . import _options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheel", metavar="WHEEL", type=Path)
    _options.add_project(parser)
    _options.add_jobs(parser)


@interrupts.ending_cleanly()
def run(arguments: argparse.Namespace) -> None:
    given = wheel_reader.read(arguments.wheel, pure_too=True)
    with tempfile.TemporaryDirectory() as scratch:
        rebuilt = wheel_reader.read(
            _rebuild(given, arguments.project, arguments.jobs, Path(scratch)), pure_too=True
        )
        with context(str(given.path)), wheel_reader.trusting_manifest():
            found = diff.differences(given, rebuilt)
    if found:
        lines = "".join(f"\n  {line}" for line in found)
        raise BuildError(f"{given.path} is not what {arguments.project.resolve()} builds:{lines}")
    message = f"{given.path} is identical to a fresh build."
    console.console(stderr=False).print(console.printable(message), soft_wrap=True)


def _rebuild(given: wheel_reader.Wheel, root: Path, jobs: int | None, scratch: Path) -> Path:
    """Build with the choices that were left to the wheel's builder: architectures, date and tag."""
    from .._packaging import wheel  # scikit-build-core would slow the start of every other command

    with context(str(given.path)), wheel_reader.trusting_manifest():
        lists = {" ".join(manifest["architectures"]) for manifest in given.modules.values()}
        date = calendar.timegm(given.date)
    settings = {"build-dir": str(scratch / "build")}
    if given.tags and all("-linux_" in tag for tag in given.tags):
        settings["wheel.tags"] = ";".join(given.tags)
    variables = {
        "CUBINET_CACHE_DIR": str(scratch / "cache"),
        "CUBINET_ARCHITECTURES": "",
        "SOURCE_DATE_EPOCH": str(date),
    }
    # Lists that differ between modules can only have come from the project itself.
    architectures = lists.pop() if len(lists) == 1 else None if lists else "none"
    with patches.environment(variables):
        return wheel.build(root, scratch, architectures, jobs, settings)
