"""Warn when a module of an editable install, or one built in place, is older than its sources.

Only such a module imports this file. The build leaves a record beside it, with these keys:

    root      the project's folder: absolute, or relative to the module's folder
    files     the digest of each file that the build read, by its path from there
    patterns  the files that each glob pattern matched
    settings  the text of `[tool.cubinet]`
    remedy    what to do
"""

import glob
import hashlib
import json
import os
import tomllib
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RECORD = "inputs.json"
HEADING = b'"""Kernels compiled by cubinet."""'  # the first line of a built module
_MOST_NAMED = 3


def check(module: str) -> None:
    """`module` is the name of the one that is being imported."""
    folder = os.path.dirname(os.path.realpath(__file__))
    try:
        with open(os.path.join(folder, RECORD), "rb") as file:
            record = json.load(file)
    except FileNotFoundError:  # another build system has packaged the module without it
        return
    root = os.path.normpath(os.path.join(folder, "..", record["root"]))
    if not os.path.isabs(record["root"]) and settings_of(root) is None:
        return  # it has packaged the record too, and this copy is not in the project
    if changed := _changes(root, record):
        more = len(changed) - _MOST_NAMED
        named = ", ".join(map(repr, changed[:_MOST_NAMED])) + f" and {more} more" * (more > 0)
        warnings.warn(
            f"{module} is out of date, and runs its old kernels: {named} changed in {root} "
            f"since it was built. {record['remedy']}",
            stacklevel=3,
        )


def _changes(root: str, record: "dict[str, Any]") -> list[str]:
    files = record["files"]
    changed = {name for name in files if digest(os.path.join(root, name)) != files[name]}
    for pattern, matched in record["patterns"].items():
        changed |= {*matched} ^ {*matches(root, pattern)}
    if settings_of(root) != record["settings"]:
        changed.add("pyproject.toml")
    return sorted(changed)


def digest(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def settings_of(root: str) -> str | None:
    try:
        with open(os.path.join(root, "pyproject.toml"), encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())["tool"]["cubinet"]
    except (OSError, KeyError):
        return None
    except ValueError as error:
        return str(error)
    return json.dumps(table, sort_keys=True, default=str)


def matches(root: str, pattern: str) -> list[str]:
    """What a glob pattern matches, less the files of modules that were built in place."""

    def is_generated(name: str) -> bool:
        folder, last = os.path.split(name)
        if last in ("__init__.py", "_runtime") and is_built(os.path.join(root, folder)):
            return True
        return folder != name and is_generated(folder)

    found = glob.glob(pattern, root_dir=root, recursive=True)
    return sorted(name for name in found if not is_generated(name))


def is_built(folder: str) -> bool:
    """Whether cubinet wrote the `__init__.py` in that folder."""
    try:
        with open(os.path.join(folder, "__init__.py"), "rb") as file:
            return file.read(len(HEADING)) == HEADING
    except OSError:
        return False
