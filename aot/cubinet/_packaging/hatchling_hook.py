"""Add the modules to what hatchling builds, after all other hooks have made their files."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._model.settings import Settings
from .._support.errors import BuildError
from . import additions, archives, modules, pure, tags


def requirements(hook: Any) -> list[str]:
    settings = additions.settings_for_hook(Path(hook.root))
    with additions.reporting():
        return modules.requirements(settings) if settings and hook.target_name == "wheel" else []


def start(hook: Any, version: str) -> Callable[[str], None]:
    """Gives what to do with the finished wheel or sdist."""
    settings = additions.settings_for_hook(Path(hook.root))
    if settings is None or hook.target_name not in ("wheel", "sdist"):
        return lambda _: None
    amend: Callable[[Path, Settings], object]
    if hook.target_name == "sdist":
        amend = additions.to_sdist
    elif version == "editable":
        amend = additions.to_editable
    else:
        amend = _Wheel(hook.build_config.builder, settings).amend

    def finish(artifact: str) -> None:
        with additions.reporting():
            amend(Path(artifact), settings)

    return finish


class _Wheel:
    """A hook cannot rename the finished wheel, and at its start later hooks have yet to add their
    binaries. So the tag is chosen when the builder asks itself for one, which is between the two.
    """

    def __init__(self, builder: Any, settings: Settings) -> None:
        self._builder, self._settings = builder, settings
        for name in ("get_default_tag", "get_best_matching_tag"):
            setattr(builder, name, functools.partial(self._tag, getattr(type(builder), name)))

    @functools.cached_property
    def _built(self) -> archives.Files:
        return modules.build(self._settings)

    def _tag(self, choose: Callable[[Any], str]) -> str:
        binaries = {}
        for included in self._builder.recurse_included_files():
            with open(included.path, "rb") as file:
                if tags.is_binary(head := file.read(4)):
                    binaries[included.distribution_path] = head + file.read()
        with additions.reporting():
            return additions.tag_for(self._settings, choose(self._builder), binaries, self._built)

    def amend(self, wheel: Path, settings: Settings) -> None:
        tag = archives.tag_of(wheel)
        try:
            if not pure.is_wanted(settings) and tag.endswith("-any"):
                raise BuildError(
                    f"another build hook has tagged the wheel {tag}, but with its kernels it runs "
                    "on Linux only. Have that hook leave the tag unset."
                )
            archives.amend_wheel(wheel, self._built, settings.modules, tag)
        except BaseException:
            wheel.unlink()  # it has no kernels
            raise
