"""The run time's extension for a program with no wheel: compiled once, and kept in the cache."""

import ctypes
import fcntl
import functools
import hashlib
import importlib
import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import cubinet_runtime

from .._support import cache
from .._support.errors import BuildError

CHECKING = "_CUBINET_RUN_CHECK"  # is set under `cubinet run --check`
_FILE = "_native.abi3.so"
_SOURCES = Path(cubinet_runtime.__file__).parent / "native"
_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-pthread", "-DPy_LIMITED_API=0x030B0000")
_NO_BUNDLE = """
#include <stddef.h>
const unsigned char cubinet_bundle[1] = {0};
const size_t cubinet_bundle_size = 0;
"""
# `cpu` code that is loaded later calls these functions. A wheel's extension keeps its own hidden.
_EXPORTS = "{ global: PyInit__native; cubinet_cpu_*; local: *; };"


def is_checked() -> bool:
    return bool(os.environ.get(CHECKING))


@functools.cache
def load() -> ctypes.PyDLL:
    """Make the extension that of `cubinet_runtime`, with its symbols open to `cpu` code."""
    with ExitStack() as stack:
        if (folder := prepare()) is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cubinet-run-")))
            _compile(folder)
        library = ctypes.PyDLL(str(folder / _FILE), os.RTLD_GLOBAL)
        cubinet_runtime.__path__.insert(0, str(folder))
        try:
            importlib.import_module("cubinet_runtime._native")
        finally:
            cubinet_runtime.__path__.remove(str(folder))
    return library


def prepare() -> Path | None:
    """The extension's folder in the cache, or None if the cache cannot hold it.

    Of processes that start together, one compiles it.
    """
    if (root := cache.directory()) is None:
        return None
    folder = root / "run" / _digest()
    try:
        if not _is_whole(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "lock").open("w") as lock:
                with suppress(OSError):  # some shared file systems have no locks
                    fcntl.flock(lock, fcntl.LOCK_EX)
                if not _is_whole(folder):
                    _compile(folder)
    except OSError:
        return None
    return folder


def _digest() -> str:
    """The stable ABI serves every Python, but not every C library."""
    sources = [path.read_bytes() for path in sorted(_SOURCES.rglob("*.[ch]"))]
    contents = hashlib.sha256(b"\0".join([*sources, Path(__file__).read_bytes()])).hexdigest()
    system = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION")
    return cache.digest(contents, *system, is_checked())[:32]


def _seal(extension: Path) -> Path:
    """An empty file whose name is the digest of an extension that was written in full."""
    return Path(hashlib.sha256(extension.read_bytes()).hexdigest())


def _is_whole(folder: Path) -> bool:
    return (folder / _FILE).is_file() and (folder / _seal(folder / _FILE)).is_file()


def _compile(folder: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    headers = Path(sysconfig.get_path("include"))
    need = "cubinet run compiles its launcher once, and"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise BuildError("free-threaded Python cannot load abi3 code. Use a Python with the GIL.")
    if not compiler or not shutil.which(compiler[0]):
        raise BuildError(f"{need} found no C compiler. Install gcc or clang, or name one in CC.")
    if not (headers / "Python.h").is_file():
        raise BuildError(
            f"{need} {headers} has no Python.h. Install Python's headers, which Debian calls "
            "python3-dev and Red Hat python3-devel."
        )

    def run(*arguments: object) -> None:
        command = [*compiler, *_FLAGS, *["-DCUBINET_CHECK"] * is_checked(), *map(str, arguments)]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise BuildError(f"{need} {compiler[0]} failed:\n{done.stderr.strip()}")

    with tempfile.TemporaryDirectory(dir=folder) as work:
        Path(work, "bundle.c").write_text(_NO_BUNDLE)
        Path(work, "exports.map").write_text(_EXPORTS)
        wanted = (c for c in _SOURCES.rglob("*.c") if is_checked() or c.parent.name != "check")
        sources = ["bundle.c", *sorted(wanted)]
        objects = [f"{number}.o" for number in range(len(sources))]
        includes = f"-I{_SOURCES}", "-isystem", headers
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda c, o: run(*includes, "-c", c, "-o", o), sources, objects))
        linking = "-Wl,--version-script=exports.map", "-Wl,-Bsymbolic", "-ldl", "-lm"
        run("-shared", *objects, *linking, "-o", _FILE)
        (folder / _seal(Path(work, _FILE))).touch()
        Path(work, _FILE).replace(folder / _FILE)
