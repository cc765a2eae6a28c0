"""Record what a module was built from, so that it can tell at import that it is out of date."""

import glob
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cubinet_runtime import freshness

from .._model.settings import Settings
from .._support.paths import installed_in
from . import runtime_copy

CHECK = b"""
from ._runtime.freshness import check as _cubinet_check

_cubinet_check(__name__)
del _cubinet_check
"""


def source_patterns(pyproject: Mapping[str, Any], module: str) -> list[str]:
    """Those of `sources` that a new file could match."""
    table = pyproject.get("tool", {}).get("cubinet", {}).get("modules", {}).get(module, {})
    listed = table.get("sources", [])
    texts = [listed] if isinstance(listed, str) else listed
    return [text.strip().replace("\\", "/") for text in texts if glob.has_magic(text)]


def record(
    settings: Settings,
    pyproject: Mapping[str, Any],
    module: str,
    read: Iterable[str],
    started: int,
) -> bytes:
    """The run time's freshness.py has the format. The build `started` at that time, in ns."""
    root = str(settings.root)
    files, patterns = {}, source_patterns(pyproject, module)
    for path in _editable(read, settings.root):
        name = os.path.relpath(path, root) if path.is_relative_to(root) else str(path)
        if path.is_dir():
            patterns.append(f"{glob.escape(name)}/**/*.json")  # of captures
        elif started < path.stat().st_mtime_ns <= time.time_ns():
            files[name] = "saved during the build"
        else:
            files[name] = freshness.digest(str(path)) or ""
    project = pyproject.get("project", {}).get("name", "NAME")
    contents = {
        "root": root,
        "files": files,
        "patterns": {pattern: freshness.matches(root, pattern) for pattern in patterns},
        "settings": freshness.settings_of(root),
        "remedy": "Install the project again, with `pip install -e .` or "
        f"`uv sync --reinstall-package {project}`.",
    }
    return json.dumps(contents, indent=1).encode()


def _editable(read: Iterable[str], root: Path) -> Iterator[Path]:
    """Not installed packages, which an isolated build takes with it, nor cubinet itself."""
    tool = Path(__file__).parents[1], runtime_copy.directory()
    for name in sorted({*read}):
        path, home = Path(name), installed_in(name)
        installed = home is not None and not root.is_relative_to(home)
        derived = path.parent.name.endswith(("__pycache__", ".egg-info", ".dist-info"))
        if path.exists() and not (installed or derived or any(map(path.is_relative_to, tool))):
            yield path
