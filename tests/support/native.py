"""Build the tests' native parts from the top-level CMakeLists.txt."""

import fcntl
import functools
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[2]
RUN = "CUBINET_TEST_RUN"  # a folder for this run of the tests, which several pytests may share
# For modules that are built only to be launched. It serves later runs, and the sanitized one.
KEPT_CACHE = {"CUBINET_CACHE_DIR": str(ROOT / "build" / "cache")}


@contextmanager
def building_in(directory):
    """Hold the directory against other processes, and hide the stand-in and ASan from tools."""
    directory.mkdir(parents=True, exist_ok=True)
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    outside = {
        "LD_PRELOAD": "",
        "LD_LIBRARY_PATH": ":".join(path for path in libraries if Path(path).name != "standin"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    with (directory / ".lock").open("w") as lock, mock.patch.dict(os.environ, outside):
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def build(*targets, sanitize=False):
    """Bring the targets up to date, and return the build directory."""
    directory = ROOT / "build" / f"{sys.implementation.cache_tag}{'-sanitized' * sanitize}"
    sharing = {"CCACHE_BASEDIR": str(ROOT), "CCACHE_NOHASHDIR": "1"}  # objects, among checkouts
    with building_in(directory), mock.patch.dict(os.environ, KEPT_CACHE | sharing):
        _configure(directory, sanitize)
        run("cmake", "--build", directory, "--target", *targets)
    return directory


def _configure(directory, sanitize):
    """Once in a run of the tests: it finds new files, but makes each module compile again."""
    stamp, this_run = directory / "configured-for", os.environ.get(RUN, "")
    if not (this_run and stamp.exists() and stamp.read_text() == this_run):
        settings = [f"-DPython_EXECUTABLE={sys.executable}", f"-DCUBINET_SANITIZE={sanitize}"]
        settings += [f"-DCMAKE_BUILD_TYPE={'Debug' if sanitize else 'Release'}"]
        run("cmake", "-G", "Ninja", "-S", ROOT, "-B", directory, *settings)
        stamp.write_text(this_run)


@functools.cache
def launcher(*, sanitize):
    """The launcher's static library, which is the same for every module."""
    return build("cubinet_launcher", sanitize=sanitize) / "cubinet" / "libcubinet_launcher.a"


def modules_in(directory):
    return directory / "tests" / "modules"


def environment(directory, *, standin, sanitize):
    """The variables of a process that uses what `build` has put in `directory`."""

    def before(name, *paths):
        return ":".join(filter(None, [*map(str, paths), os.environ.get(name)]))

    variables = dict(os.environ)
    variables["PYTHONPATH"] = before("PYTHONPATH", modules_in(directory), ROOT / "tests")
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # or each test would compile the loader
    if standin:
        variables["LD_LIBRARY_PATH"] = before("LD_LIBRARY_PATH", directory / "standin")
    if sanitize:
        variables["LD_PRELOAD"] = run("cc", "-print-file-name=libasan.so").strip()
        variables["PYTHONMALLOC"] = "malloc"  # so that ASan sees Python's objects too
        # The interpreter leaks by design; test_leaks.py measures what launches leave behind.
        # A short quarantine and no allocation stacks keep each test's fork cheap.
        options = "detect_leaks=0 allocator_may_return_null=1 quarantine_size_mb=4"
        variables.setdefault("ASAN_OPTIONS", f"{options} malloc_context_size=0")
        variables["UBSAN_OPTIONS"] = "print_stacktrace=1"
    return variables
