"""Find the folders that a project's own packages are imported from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .declaration import mapping

_USUAL = ("src", "python", "")
_OUTPUTS = ("build", "dist")
# How setuptools' older files plainly name the folder of all packages.
_PACKAGE_DIR = {
    "setup.py": r"""package_dir\s*=\s*\{\s*(?:''|"")\s*:\s*["']([^"'\0]+)["']""",
    "setup.cfg": r"(?m)^package_dir\s*=\s*=[ \t]*([^\n\0]*[^\s\0])",
}


def find(root: Path, tool: Mapping[str, Any], modules: Iterable[str]) -> tuple[Path, ...]:
    """`tool` is that table of pyproject.toml."""
    named = [*_of_scikit_build(root, mapping(tool, "scikit-build")), *_of_others(root, tool)]
    roots = [path for path in (*named, *(root / name for name in _USUAL)) if path.is_dir()]
    # setup.py and other backends may name any folder. Then the package shows where it is.
    for package in (name.partition(".")[0] for name in modules if "." in name):
        if not any((folder / package).is_dir() for folder in roots):
            found = [path.parents[1] for path in root.glob(f"[!.]*/{package}/__init__.py")]
            found = [path for path in found if path.name not in _OUTPUTS]
            roots += found if len(found) == 1 else ()
    return tuple(dict.fromkeys(roots))


def _of_scikit_build(root: Path, table: Mapping[str, Any]) -> list[Path]:
    packages = mapping(table, "wheel").get("packages", [])
    if isinstance(packages, Mapping):
        return [(root / path).parents[name.count("/")] for name, path in packages.items()]
    return [(root / path).parent for path in packages]


def _of_others(root: Path, tool: Mapping[str, Any]) -> Iterator[Path]:
    yield from (root / path for path in _texts(tool, "setuptools", "package-dir", ""))
    yield from (root / path for path in _texts(tool, "setuptools", "packages", "find", "where"))
    for name, pattern in _PACKAGE_DIR.items():
        if (root / name).is_file():
            text = (root / name).read_text(encoding="utf-8", errors="replace")
            yield from (root / path for path in re.findall(pattern, text))
    for table in ("hatch", "build", "targets", "wheel"), ("hatch", "build"):
        yield from ((root / path.strip("/")).parent for path in _texts(tool, *table, "packages"))
        yield from (root / path.strip("/") for path in _texts(tool, *table, "sources"))


def _texts(value: Any, *keys: str) -> list[str]:
    """The strings under these keys. Another tool's table is for that tool to check."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return [
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    ]
