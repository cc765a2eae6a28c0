"""Modules for the tests of the cpu architecture, and their twins for a GPU."""

import importlib
import os
import subprocess
import sys

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")

_BUILD = """
import sys
from support.compiling import build_module

directory, architectures, name, *flags = sys.argv[1:]
build_module(sys.stdin.buffer.read().decode(), directory, architectures, name, flags=flags)
"""


def load(build_once, source, name, architectures, sanitize=False):
    """Build `source` once for the whole run, and import it."""
    name = "_".join([name, *architectures.split()])

    def build(directory):
        # Away from ASan, which would slow the compilers down severalfold.
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "LD_PRELOAD": ""}
        environment.pop("PYTHONMALLOC", None)
        command = [sys.executable, "-c", _BUILD, directory, architectures, name]
        command += SANITIZERS if sanitize else ()
        subprocess.run(command, input=source.encode(), env=environment, check=True)
        return str(directory / "site")

    site = build_once(name, build)
    sys.path.insert(0, site)
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(site)
