"""All that cubinet takes from scikit-build-core, which makes only its hooks public.

The bounds on its version in pyproject.toml are for this file. Quick to import.
"""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from scikit_build_core._compat import tomllib as their_tomllib
from scikit_build_core.errors import CMakeNotFoundError, NinjaNotFoundError

from .._support.errors import BuildError
from .._support.patches import replaced

State = Literal["sdist", "wheel", "editable", "metadata_wheel", "metadata_editable"]
MISSING_TOOLS = CMakeNotFoundError, NinjaNotFoundError


def reading_pyproject(packages: Mapping[str, str]) -> AbstractContextManager[None]:
    """Let it accept a byte-order mark, and ship `packages`, which config-settings cannot hold.

    Its entry point for defaults is no help with the mark, and SKBUILD_NO_ENTRYPOINT_CONFIG would
    silently drop the packages from the wheel.
    """

    def load(file: IO[bytes]) -> dict[str, Any]:
        try:
            loaded = tomllib.loads(file.read().decode("utf-8-sig"))
        except ValueError:  # each hook reads the file first, and then says what is wrong
            return {}
        if packages:
            theirs = loaded.setdefault("tool", {}).setdefault("scikit-build", {})
            theirs.setdefault("wheel", {})["packages"] = packages
        return loaded

    return replaced(their_tomllib, "load", load)


with reading_pyproject({}):  # the import reads pyproject.toml, to decide which hooks there are
    from scikit_build_core import build

hooks = build


@contextmanager
def licences_in_order() -> Iterator[None]:
    """Sort licence files in the metadata and the wheel, which have the file system's order."""
    from scikit_build_core._vendor.pyproject_metadata import pyproject
    from scikit_build_core.build._wheelfile import WheelWriter

    find, contents = pyproject._get_files_from_globs, WheelWriter.dist_info_contents

    def sorted_files(root: Path, patterns: list[str], errors: Any) -> list[Path]:
        return [path for pattern in patterns for path in sorted(find(root, [pattern], errors))]

    def sorted_contents(writer: WheelWriter) -> dict[str, bytes]:
        return dict(sorted(contents(writer).items(), key=lambda item: Path(item[0])))

    with (
        replaced(pyproject, "_get_files_from_globs", sorted_files),
        replaced(WheelWriter, "dist_info_contents", sorted_contents),
    ):
        yield


def refusing_unfilled_metadata() -> AbstractContextManager[None]:
    """It would leave out, in silence, a dynamic field for which the project has no provider."""
    from scikit_build_core._vendor.pyproject_metadata import StandardMetadata

    read = vars(StandardMetadata)["from_pyproject"].__func__

    def checked(cls: type, data: Mapping[str, Any], *arguments: Any, **options: Any) -> Any:
        project = data["project"]  # the providers have run, and have filled in their fields
        dynamic = project.get("dynamic")
        if unfilled := [f for f in (dynamic if type(dynamic) is list else ()) if f not in project]:
            raise BuildError(
                f"pyproject.toml lists {', '.join(map(repr, unfilled))} in project.dynamic, which "
                "cubinet.backend cannot fill. Keep the backend that does, and run `cubinet init`. "
                "Or else write the value in [project], or name a provider for it in "
                "[[tool.dynamic-metadata]]."
            )
        return read(cls, data, *arguments, **options)

    return replaced(StandardMetadata, "from_pyproject", classmethod(checked))


class Choices:
    """Its settings, as the project, its builder and the environment give them."""

    def __init__(self, pyproject: dict[str, Any], given: dict[str, Any], state: State) -> None:
        from scikit_build_core.settings.skbuild_read_settings import SettingsReader

        reader = SettingsReader(pyproject, given, state=state)
        self.settings, self._sources = reader.settings, reader.sources

    def unset(self, key: str) -> bool:
        return not self._sources.has_item(*key.replace("-", "_").split("."), is_dict=False)


def keeping_going() -> AbstractContextManager[None]:
    """Have Ninja or Make go on after one module has failed, so that the others report too."""
    from scikit_build_core.cmake import CMaker

    build = CMaker.build

    def build_all(cmaker: CMaker, build_args: Sequence[str] = (), **options: Any) -> None:
        flags = ["-k", "0"] if (cmaker.build_dir / "build.ninja").exists() else ["-k"]
        build(cmaker, [*build_args, *["--"] * ("--" not in build_args), *flags], **options)

    return replaced(CMaker, "build", build_all)


def packages(project: str, settings: Any) -> dict[str, str]:
    """Those listed, or else the project's namesake: each path in the wheel, and in the project."""
    from scikit_build_core.build._editable import get_packages

    return get_packages(packages=settings.wheel.packages, name=project)


def files_ignored_by_git(shipped: Mapping[str, str], settings: Any) -> dict[str, str]:
    """The packages' files that only git's rules keep out: each path in the project, and target."""
    from scikit_build_core.build._pathutil import packages_to_file_mapping

    def files(mode: Any) -> dict[str, str]:
        found = packages_to_file_mapping(
            packages=shipped,
            platlib_dir=Path(os.devnull),  # it leaves out what is in there already
            include=settings.sdist.include,
            src_exclude=settings.sdist.exclude,
            target_exclude=settings.wheel.exclude,
            build_dir=settings.build_dir,
            mode=mode,
        )
        return {source: Path(to).relative_to(os.devnull).as_posix() for source, to in found.items()}

    mode = settings.sdist.inclusion_mode
    return {} if mode == "explicit" else dict(files("manual").items() - files(mode).items())


def wheel_tags(api: str, platform: str) -> str:
    """The value of `wheel.tags` for a `wheel.py-api` and a platform's tag."""
    from scikit_build_core.builder.wheel_tag import WheelTag

    tag = WheelTag.compute_best([], api)
    return ";".join(f"{python}-{tag.abi}-{platform}" for python in tag.pyvers)
