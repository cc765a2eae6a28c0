"""What the backend and the command that CMake runs both know. Quick to import."""

from importlib import resources
from pathlib import Path

# Variables through which the backend speaks to that command, across a project's own CMake.
ERROR_FILE = "_CUBINET_ERROR_FILE"  # takes the error, for the backend to print after CMake's
PRECOMPILED_DIRECTORY = "_CUBINET_PRECOMPILED_DIRECTORY"  # takes what a precompiled sdist carries


def package_directory(name: str = "cubinet_cmake") -> Path:
    # By way of a file, because an editable install has no one folder for a package.
    return Path(str(resources.files(name).joinpath("__init__.py"))).parent
