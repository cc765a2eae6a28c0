"""Look a test up in exceptions.toml."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

GROUPS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def find(kind, name):
    """The group of that kind, such as "excluded", that holds the test; or None."""
    for group in GROUPS.get(kind, ()):
        if any(fnmatchcase(name, pattern) for pattern in group["tests"]):
            return group
    return None


def needs_cuda_cpp(detail):
    """Whether a test has failed on the `cpu` architecture because its kernel links foreign code."""
    return any(error in detail for error in GROUPS["cuda_cpp"])
