"""Run scikit-build-core on the project in the current folder, with cubinet's defaults."""

import glob
import io
import itertools
import os
import re
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from .._model import settings
from .._model.bundle import EXTENSION
from .._model.settings import Settings
from .._support import console, workers
from .._support.cache import Cache
from .._support.errors import BuildError
from .._support.folders import scratch_in
from .._support.patches import environment
from . import archives, cmake, manylinux, omissions, pure, skbuild_internals, source_tree, tags
from .skbuild_internals import Choices, State, hooks


class ToolFailure(BuildError):
    """CMake or scikit-build-core has failed, and has said why itself."""


class Project:
    """The project in the current folder, set up for one kind of hook.

    With `modules_of`, the folder only stands in for that other project, whose modules it builds.
    """

    def __init__(
        self,
        state: State,
        given: Mapping[str, Any] | None = None,
        modules_of: Settings | None = None,
    ) -> None:
        root = Path.cwd()
        pyproject = settings.read_pyproject(root)
        if not isinstance(pyproject.get("project"), dict):
            raise BuildError(
                "pyproject.toml has no [project] table, from which cubinet.backend takes the "
                "name and version. Add one, or keep the backend that has them: run `cubinet init`."
            )
        self._name = str(pyproject["project"].get("name"))
        self._given = dict(given or {})
        choices = _read_choices(pyproject, self._given, state)
        self._theirs, self._leaves = choices.settings, choices.unset
        self.own_cmake = self._has_own_cmake(pyproject)
        self.settings = modules_of or (
            settings.parse(root, pyproject) if self.own_cmake else settings.load(root)
        )
        self.pure = pure.is_wanted(self.settings)
        self._config = {"wheel.reproducible": "true"} if self._leaves("wheel.reproducible") else {}
        listed = self._theirs.wheel.packages is not None
        self.packages = {} if listed else self._packages()
        if state == "sdist":
            self._given |= self._sdist_excludes() | self._sdist_includes()
        if generated := [f"/{glob.escape(p)}" for p in source_tree.generated_paths(self.settings)]:
            # This setting also keeps files of the packages out of a wheel.
            excluded = (
                self._given["sdist.exclude"] if state == "sdist" else self._theirs.sdist.exclude
            )
            self._given["sdist.exclude"] = [*excluded, *generated]
        self._claims = False
        if self.pure:
            if not self.own_cmake:
                self._given |= {"wheel.cmake": "false", "wheel.py-api": "py3"}
                self._given |= {"editable.rebuild": "false"}
        else:
            self._prepare_extensions(state)

    def _prepare_extensions(self, state: State) -> None:
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            raise BuildError(
                "this Python is free-threaded, and cannot load the abi3 extensions that cubinet's "
                "wheels hold. Build and run them with a Python that has the GIL."
            )
        if not self.own_cmake:
            self._use_our_cmake(state)
        elif self._leaves("cmake.version") and self._leaves("minimum-version"):
            self._config["cmake.version"] = ">=3.21"

        self._claims = tags.may_be_manylinux() and self._leaves("wheel.tags")
        # For a project's own CMake only the tag is set: wheel.py-api would change how it builds.
        self._api = "cp311" if self._leaves("wheel.py-api") else self._theirs.wheel.py_api
        if not re.fullmatch(r"(cp3(1[1-9]|[2-9]\d))?", self._api):
            raise BuildError(
                f"wheel.py-api is {self._api!r}, but the extension needs CPython 3.11 or newer. "
                'Remove it, or write "cp311".'
            )
        if self._claims and state.endswith("wheel"):
            platform_tag = manylinux.platform_tag(tags.machine())
            self._config["wheel.tags"] = skbuild_internals.wheel_tags(self._api, platform_tag)

    def call(self, hook: Callable[..., Any], *arguments: str) -> Any:
        with tempfile.TemporaryDirectory() as scratch:
            errors = Path(scratch, "errors")
            variables = {cmake.ERROR_FILE: str(errors)}
            if self.settings.pure:
                variables["CUBINET_ARCHITECTURES"] = "none"  # for a project's own CMake
            elif not self.pure and "CMAKE_BUILD_PARALLEL_LEVEL" not in os.environ:
                # Make, which serves where there is no Ninja, would use one core.
                variables["CMAKE_BUILD_PARALLEL_LEVEL"] = str(workers.default_jobs())
            with (
                environment(variables),
                skbuild_internals.refusing_unfilled_metadata(),
                skbuild_internals.reading_pyproject(self.packages),
                skbuild_internals.licences_in_order(),
                skbuild_internals.keeping_going(),
                _reported(errors),
            ):
                return hook(*arguments, config_settings=self._config | self._given)

    def build_wheel(self, out: Path) -> Path:
        out.mkdir(parents=True, exist_ok=True)  # a script may list it even after a failure
        with scratch_in(out) as scratch, tempfile.TemporaryDirectory() as build:
            if self._leaves("build-dir"):  # kept for the second pass, if there is one
                self._config["build-dir"] = build.replace("{", "{{").replace("}", "}}")
            wheel = scratch / str(self.call(hooks.build_wheel, str(scratch)))
            if self.pure:
                wheel = self._finish_pure(wheel)
            self._check_modules(wheel)
            self.warn_of_omissions(wheel)
            if self._claims and (earned := self._earned_tags(wheel)) != self._config["wheel.tags"]:
                # Not by `wheel tags`, whose bytes differ from those of a build that is given the
                # tag, which is what `cubinet verify` compares with.
                self._config["wheel.tags"] = earned
                wheel = scratch / str(self.call(hooks.build_wheel, str(scratch)))
            return wheel.replace(out / wheel.name)

    def _finish_pure(self, wheel: Path) -> Path:
        if not self.own_cmake:
            added = pure.wheel_files(self.settings)
            return archives.amend_wheel(wheel, added, self.settings.modules, archives.PURE)
        if any(map(tags.is_binary, archives.contents_of(wheel).values())):
            return wheel  # with what else the project's CMake has built
        return archives.amend_wheel(wheel, {}, (), archives.PURE)

    def _has_own_cmake(self, pyproject: Mapping[str, Any]) -> bool:
        return (
            pyproject.get("build-system", {}).get("build-backend") == "scikit_build_core.build"
            or not self._leaves("cmake.source-dir")
            or cmake.mentions_cubinet(Path.cwd())
        )

    def _use_our_cmake(self, state: State) -> None:
        if state == "editable" and self._theirs.editable.mode == "inplace":
            raise BuildError(
                'editable.mode = "inplace" needs a CMakeLists.txt of the project\'s own. Remove it.'
            )
        if self._leaves("wheel.py-api"):
            self._config["wheel.py-api"] = "cp311"
        self._config |= {
            "cmake.source-dir": str(cmake.package_directory() / "project"),
            "cmake.define.CUBINET_PROJECT": str(self.settings.root),
            "cmake.define.CUBINET_MODULES": ";".join(self.settings.modules),
            # The hints would cost an import of NumPy, and only this one is of use.
            "cmake.python-hints": "false",
            "cmake.define.Python_EXECUTABLE": sys.executable,
        }
        if cache := Cache.open({}).directory:
            self._config["cmake.define.CUBINET_LAUNCHER_CACHE"] = str(cache / "launcher")

    def _packages(self) -> dict[str, str]:
        """Empty if the default serves: scikit-build-core ships only the project's namesake."""
        default = skbuild_internals.packages(self._name, self._theirs)
        found = dict(filter(None, map(_package_around, self.settings.modules))) | default
        return found if found != default else {}

    def _sdist_excludes(self) -> dict[str, list[str]]:
        """Earlier builds and environments, which would make the sdist depend on its past."""
        markers = [*Path().glob("*/pyvenv.cfg"), *Path().glob("*/CMakeCache.txt")]
        folders = ["dist", "wheelhouse", *sorted(marker.parent.name for marker in markers)]
        name = re.sub("[-_.]+", "_", self._name).lower()
        built = f"{name}-[0-9]*.whl", f"{name}-[0-9]*.tar.gz"  # wherever --out has put them
        ours = ["/*.whl", *built, *(f"/{glob.escape(folder)}/" for folder in folders)]
        return {"sdist.exclude": [*ours, *self._theirs.sdist.exclude]}

    def _sdist_includes(self) -> dict[str, list[str]]:
        """Captures and tuning files, which a build needs even if git ignores them."""
        root, ours = self.settings.root, []
        for folder in (
            each for module in self.settings.modules.values() for each in module.captures
        ):
            if not folder.is_relative_to(root):
                raise BuildError(
                    f"an sdist cannot hold the captures in {folder}. Move them into the project."
                )
            ours.append(f"/{glob.escape(folder.relative_to(root).as_posix())}/**/*.json")
        for file in filter(None, (module.tuning for module in self.settings.modules.values())):
            if not file.is_relative_to(root):
                raise BuildError(f"an sdist cannot hold {file}. Move it into the project.")
            ours.append(f"/{glob.escape(file.relative_to(root).as_posix())}")
        return {"sdist.include": [*ours, *self._theirs.sdist.include]} if ours else {}

    def _earned_tags(self, wheel: Path) -> str:
        """The tags that the binaries in the finished wheel allow."""
        api, platform_tag = self._api, tags.earned_platform(wheel)
        if self.own_cmake and self._leaves("wheel.py-api") and manylinux.needs_one_python(wheel):
            api = ""
        return skbuild_internals.wheel_tags(api, platform_tag)

    def warn_of_omissions(self, wheel: Path | None = None) -> None:
        """Those of a finished wheel, or else of the sdist."""
        shipped = self.packages or skbuild_internals.packages(self._name, self._theirs)
        ignored = skbuild_internals.files_ignored_by_git(shipped, self._theirs)
        ignored = {
            source: target
            for source, target in ignored.items()
            if not archives.is_generated(target, self.settings.modules)
        }
        if wheel is None:
            messages = [*omissions.of_files(ignored, (), "sdist")]
        else:
            with zipfile.ZipFile(wheel) as archive:
                names = set(archive.namelist())
            messages = [*omissions.of_files(ignored, names, "wheel")]
            messages += omissions.of_packages(names) if self._leaves("wheel.packages") else ()
        for message in messages:
            console.warn(message)

    def _check_modules(self, wheel: Path) -> None:
        with zipfile.ZipFile(wheel) as archive:
            names = set(archive.namelist())
        needed = "/_runtime/__init__.py" if self.pure else EXTENSION
        for module in self.settings.modules:
            if module.replace(".", "/") + needed not in names:
                raise BuildError(
                    f"the wheel would lack the extension of {module}. A project's own "
                    f"CMakeLists.txt must call cubinet_add_module({module}), and wheel.exclude, "
                    "wheel.cmake and install.components must let it through."
                )


def _read_choices(pyproject: dict[str, Any], given: dict[str, Any], state: State) -> Choices:
    """The project's own choices. The warnings are dropped: they do not allow for our defaults."""
    with _reported(), io.StringIO() as said:
        try:
            with redirect_stderr(said):
                return Choices(pyproject, given, state)
        except SystemExit:
            sys.stderr.write(said.getvalue())
            raise


def _package_around(module: str) -> tuple[str, str] | None:
    """The outermost package that holds a module: its path in the wheel, and in the project."""
    parents = [*reversed(Path(*module.split(".")).parents[:-1])]
    for marker in ("__init__.py", "*.py"):  # a namespace package needs no __init__.py
        for parent, root in itertools.product(parents, ("src", "python", "")):
            if any(Path(root, parent).glob(marker)):
                return parent.as_posix(), Path(root, parent).as_posix()
    return None


@contextmanager
def _reported(step_errors: Path | None = None) -> Iterator[None]:
    """Turn each way in which scikit-build-core gives up into a BuildError."""
    try:
        yield
    except BuildError:
        raise
    except SystemExit:
        if step_errors and step_errors.exists():
            raise BuildError(step_errors.read_text(encoding="utf-8").strip()) from None
        raise ToolFailure("the build failed, for the reason above.") from None
    except skbuild_internals.MISSING_TOOLS as error:
        raise BuildError(f"{error}. Install them:\n  pip install cmake ninja") from None
    except Exception as error:  # it has no one class for a mistake in pyproject.toml
        causes = getattr(error, "exceptions", [error])
        raise BuildError(f"scikit-build-core: {'; '.join(map(str, causes))}") from None
