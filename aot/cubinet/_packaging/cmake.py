"""What the backend and the command that CMake runs both know. Quick to import."""

import os
import re
import sysconfig
from importlib import resources
from pathlib import Path

# Variables through which the backend speaks to that command, across a project's own CMake.
ERROR_FILE = "_CUBINET_ERROR_FILE"  # takes the error, for the backend to print after CMake's
PRECOMPILED_DIRECTORY = "_CUBINET_PRECOMPILED_DIRECTORY"  # takes what a precompiled sdist carries
WATCHING = "_CUBINET_WATCHING"  # if not empty, the module is to tell when it is out of date

_LISTFILE = re.compile(r'(?im)^\s*(?:add_subdirectory|include)\s*\(\s*(?:"([^"]+)"|([^\s)]+))')


def package_directory(name: str = "cubinet_cmake") -> Path:
    # By way of a file, because an editable install has no one folder for a package.
    return Path(str(resources.files(name).joinpath("__init__.py"))).parent


def absolute_variables() -> dict[str, str]:
    """Variables for a build that runs in another folder than the user is in."""
    # CMake and Ninja from this environment, which need not be activated.
    variables = {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])}
    for name in ("CUBINET_CACHE_DIR", "PYTHONPATH"):
        if paths := [*filter(None, os.environ.get(name, "").split(os.pathsep))]:
            variables[name] = os.pathsep.join(os.path.abspath(os.path.expanduser(p)) for p in paths)
    return variables


def mentions_cubinet(root: Path) -> bool:
    """Whether the folder's CMakeLists.txt does, or a listfile that it plainly adds or includes.

    Any mention counts. A search for `find_package(cubinet` would miss a project that names it
    through a variable, and silently build that project without its own CMake.
    """
    waiting, seen = [root / "CMakeLists.txt"], set()
    while waiting:
        listfile = waiting.pop().resolve()
        if listfile in seen or not listfile.is_file():
            continue
        seen.add(listfile)
        text = listfile.read_text(encoding="utf-8", errors="replace")
        if "cubinet" in text:
            return True
        for quoted, bare in _LISTFILE.findall(text):
            name = re.sub(r"^\$\{\w+\}/", "", quoted or bare)
            for folder in {listfile.parent, root}:
                waiting += [folder / name, folder / name / "CMakeLists.txt"]
    return False
