"""The PEP 517 backend for projects with no CMakeLists.txt: scikit-build-core, with ours."""

from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from scikit_build_core import build as _scikit_build

from . import _report, _settings

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

_ConfigSettings = dict[str, Any] | None


def _call(hook: Callable[..., Any], config_settings: _ConfigSettings, **arguments: Any) -> Any:
    with _report.exit_on_error():
        settings = _settings.load(Path.cwd())
    cmake = Path(str(resources.files("cubinet_cmake").joinpath("__init__.py"))).parent
    ours = {
        "cmake.source-dir": str(cmake / "project"),
        "cmake.version": ">=3.26",
        "cmake.define.CUBINET_PROJECT": str(settings.root),
        "cmake.define.CUBINET_MODULES": ";".join(settings.modules),
        "wheel.py-api": "cp311",
        "wheel.reproducible": "true",
    }
    return hook(config_settings=ours | (config_settings or {}), **arguments)


def build_wheel(
    wheel_directory: str,
    config_settings: _ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    directories = {"wheel_directory": wheel_directory, "metadata_directory": metadata_directory}
    return str(_call(_scikit_build.build_wheel, config_settings, **directories))


def build_editable(
    wheel_directory: str,
    config_settings: _ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    directories = {"wheel_directory": wheel_directory, "metadata_directory": metadata_directory}
    return str(_call(_scikit_build.build_editable, config_settings, **directories))


def build_sdist(sdist_directory: str, config_settings: _ConfigSettings = None) -> str:
    return str(_call(_scikit_build.build_sdist, config_settings, sdist_directory=sdist_directory))


def get_requires_for_build_wheel(config_settings: _ConfigSettings = None) -> list[str]:
    return list(_call(_scikit_build.get_requires_for_build_wheel, config_settings))


def get_requires_for_build_editable(config_settings: _ConfigSettings = None) -> list[str]:
    return list(_call(_scikit_build.get_requires_for_build_editable, config_settings))


def get_requires_for_build_sdist(config_settings: _ConfigSettings = None) -> list[str]:
    return list(_call(_scikit_build.get_requires_for_build_sdist, config_settings))


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: _ConfigSettings = None
) -> str:
    hook = _scikit_build.prepare_metadata_for_build_wheel
    return str(_call(hook, config_settings, metadata_directory=metadata_directory))


def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: _ConfigSettings = None
) -> str:
    hook = _scikit_build.prepare_metadata_for_build_editable
    return str(_call(hook, config_settings, metadata_directory=metadata_directory))
