"""Look a test up in exceptions.toml."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

GROUPS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def find(kind, name):
    """The group of that kind, "excluded" or "refused", that holds the test; or None."""
    for group in GROUPS[kind]:
        if any(fnmatchcase(name, pattern) for pattern in group["tests"]):
            return group
    return None
