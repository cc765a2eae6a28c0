"""The build hook that `[tool.hatch.build.hooks.cubinet]` turns on."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl


class CubinetHook(BuildHookInterface):  # type: ignore[type-arg]
    PLUGIN_NAME = "cubinet"

    def dependencies(self) -> list[str]:
        from cubinet._packaging import hatchling_hook

        return hatchling_hook.requirements(self)

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        from cubinet._packaging import hatchling_hook

        self._finish = hatchling_hook.start(self, version)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._finish(artifact_path)


@hookimpl
def hatch_register_build_hook() -> type[CubinetHook]:
    return CubinetHook
