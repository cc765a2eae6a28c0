"""Build a project's wheel in this environment, through the backend that the project names."""

import contextlib
import importlib
import os
import sys
import sysconfig
import tempfile
from pathlib import Path
from unittest import mock

from . import _settings

_QUIET = {"logging.level": "ERROR", "cmake.define.CMAKE_MESSAGE_LOG_LEVEL": "WARNING"}
_QUIET |= {"cmake.define.CMAKE_INSTALL_MESSAGE": "NEVER"}


def build(root: Path, out: Path, architectures: str | None, jobs: int | None) -> Path:
    pyproject = _settings.read_pyproject(root)
    _settings.parse(root, pyproject, architectures)  # a mistake here should not wait for CMake
    # A project with its own CMakeLists.txt names scikit-build-core.
    named = pyproject.get("build-system", {}).get("build-backend")
    backend = named if named == "scikit_build_core.build" else "cubinet.backend"
    environment = {
        "CUBINET_ARCHITECTURES": architectures,
        "CUBINET_JOBS": jobs and str(jobs),
        # CMake and Ninja from this environment, which need not be activated.
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
    }
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute(), prefix=".partial-") as scratch:
        with (
            contextlib.chdir(root),
            contextlib.redirect_stdout(sys.stderr),
            mock.patch.dict(os.environ, {name: text for name, text in environment.items() if text}),
        ):
            name: str = importlib.import_module(backend).build_wheel(scratch, dict(_QUIET))
        return Path(scratch, name).replace(out / name)
