"""The PEP 517 backend: scikit-build-core, with defaults that give a publishable wheel.

It brings its own CMake project, unless the project has one that uses cubinet.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._packaging.skbuild_internals import State as _State
from ._packaging.skbuild_internals import hooks as _hooks

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

_Settings = dict[str, Any] | None


@contextmanager
def _project(state: _State, settings: _Settings) -> Iterator[Any]:
    from ._packaging import skbuild
    from ._support import console, interrupts

    with console.exit_on_error(), interrupts.ending_cleanly():
        yield skbuild.Project(state, settings)


def _call(hook: Any, state: _State, settings: _Settings, *arguments: str) -> Any:
    with _project(state, settings) as project:
        return project.call(hook, *arguments)


def build_wheel(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    with _project("wheel", config_settings) as project:
        return str(project.build_wheel(Path(wheel_directory)).name)


def build_editable(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    with _project("editable", config_settings) as project:
        name = str(project.call(_hooks.build_editable, wheel_directory))
        if project.pure and not project.own_cmake:  # no CMake has run to add the modules
            from ._packaging import additions

            additions.to_editable(Path(wheel_directory, name), project.settings)
        return name


def build_sdist(sdist_directory: str, config_settings: _Settings = None) -> str:
    with _project("sdist", config_settings) as project:
        name = str(project.call(_hooks.build_sdist, sdist_directory))
        project.warn_of_omissions()
        return name


def get_requires_for_build_wheel(config_settings: _Settings = None) -> list[str]:
    return list(_call(_hooks.get_requires_for_build_wheel, "wheel", config_settings))


def get_requires_for_build_editable(config_settings: _Settings = None) -> list[str]:
    return list(_call(_hooks.get_requires_for_build_editable, "editable", config_settings))


def get_requires_for_build_sdist(config_settings: _Settings = None) -> list[str]:
    return list(_call(_hooks.get_requires_for_build_sdist, "sdist", config_settings))


# scikit-build-core withholds these from a project whose metadata depends on how the build goes.
if hasattr(_hooks, "prepare_metadata_for_build_wheel"):
    __all__ += ["prepare_metadata_for_build_editable", "prepare_metadata_for_build_wheel"]

    def prepare_metadata_for_build_wheel(
        metadata_directory: str, config_settings: _Settings = None
    ) -> str:
        hook = _hooks.prepare_metadata_for_build_wheel
        return str(_call(hook, "metadata_wheel", config_settings, metadata_directory))

    def prepare_metadata_for_build_editable(
        metadata_directory: str, config_settings: _Settings = None
    ) -> str:
        hook = _hooks.prepare_metadata_for_build_editable
        return str(_call(hook, "metadata_editable", config_settings, metadata_directory))
