"""The backend of a precompiled sdist whose project has a backend of its own.

It runs from the sdist's `cubinet-precompiled/`, where there is no cubinet. It calls the project's
backend, has scikit-build-core link the modules, and adds them to the wheel.
"""

import importlib
import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from . import archives, discovery

_FOLDER = Path(__file__).resolve().parents[1]
_ORIGINAL = json.loads(Path(__file__).with_name("original.json").read_bytes())
_Settings = dict[str, Any] | None


def _theirs() -> Any:
    os.environ[_ORIGINAL["variable"]] = str(_FOLDER.parent)  # in case cubinet is installed here
    sys.path[:0] = (str(_FOLDER.parent / path) for path in _ORIGINAL["path"])
    if _ORIGINAL["no_packages"]:
        discovery.pass_over(_ORIGINAL["no_packages"])
    module, _, name = _ORIGINAL["backend"].partition(":")
    backend: Any = importlib.import_module(module)
    for part in filter(None, name.split(".")):
        backend = getattr(backend, part)
    return backend


def _linking(hook: str, *arguments: str) -> Any:
    with chdir(_FOLDER):
        return getattr(importlib.import_module("scikit_build_core.build"), hook)(*arguments)


def get_requires_for_build_wheel(config_settings: _Settings = None) -> list[str]:
    theirs: Any = getattr(_theirs(), "get_requires_for_build_wheel", lambda _: [])
    return [*theirs(config_settings), *_linking("get_requires_for_build_wheel")]


def build_wheel(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        linked = Path(scratch, _linking("build_wheel", scratch))
        files, platform = archives.contents_of(linked), archives.tag_of(linked).split("-")[2]
    wheel = Path(wheel_directory, _theirs().build_wheel(wheel_directory, config_settings))
    tag = archives.with_extension(archives.tag_of(wheel), platform)
    return archives.amend_wheel(wheel, files, _ORIGINAL["modules"], tag).name
