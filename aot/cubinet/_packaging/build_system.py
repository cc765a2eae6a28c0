"""Which backend a project has, and calling one that is not ours in this environment."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from .._model.declaration import mapping
from .._support.errors import BuildError, context
from . import cmake

OURS = "cubinet.backend"
SCIKIT_BUILD = "scikit_build_core.build"
LEGACY = "setuptools.build_meta:__legacy__"  # what an installer takes when none is named
_SCRIPTS = ("setup.py", "hatch_build.py", "build.py", "meson.build", "Cargo.toml", "CMakeLists.txt")

Kind = Literal["wheel", "sdist"]


class BackendFailure(BuildError):
    """The project's backend has failed. The message has what it said."""


def names_cubinet(requirement: str) -> bool:
    return _names("cubinet", requirement)


def _names(distribution: str, requirement: str) -> bool:
    return re.match(rf"(?i)\s*{distribution}(?![\w.-])", requirement) is not None


@dataclass(frozen=True)
class BuildSystem:
    root: Path
    backend: str
    requires: list[str]
    path: list[str]
    pyproject: Mapping[str, Any]

    @classmethod
    def of(cls, root: Path, pyproject: Mapping[str, Any]) -> "BuildSystem":
        with context("pyproject.toml"):
            table, tools = mapping(pyproject, "build-system"), mapping(pyproject, "tool")
            requires, path = table.get("requires", []), table.get("backend-path", [])
            if not all(isinstance(v, list) and {*map(type, v)} <= {str} for v in (requires, path)):
                raise BuildError("'requires' and 'backend-path' must be lists of strings.")
        setuptools = "setuptools" in tools or _has_files_of_setuptools(root)
        setuptools |= any(_names("setuptools", text) for text in requires)
        backend = str(table.get("build-backend", LEGACY if setuptools else OURS)).strip()
        return cls(root.resolve(), backend, requires, path, pyproject)

    @property
    def is_ours(self) -> bool:
        """Whether scikit-build-core builds it. CMake that calls cubinet needs that."""
        return self.backend in (OURS, SCIKIT_BUILD) or cmake.mentions_cubinet(self.root)

    @property
    def is_setuptools(self) -> bool:
        return self._wraps("setuptools")

    @property
    def is_hatchling(self) -> bool:
        return self._wraps("hatchling")

    @property
    def takes_hook(self) -> bool:
        return self.is_setuptools or self.is_hatchling

    @property
    def has_hook(self) -> bool:
        """Whether an installer's build of it has the kernels."""
        return self.takes_hook and any(map(names_cubinet, self.requires)) and not self.hatch_hook()

    @property
    def scripts(self) -> list[str]:
        """Its files that may build more than Python files."""
        return [name for name in _SCRIPTS if (self.root / name).exists()]

    def _wraps(self, tool: str) -> bool:
        """Whether the backend is `tool`, or a file of the project's own that builds with it."""
        listed = any(_names(tool, text) for text in self.requires)
        return self.backend.startswith(f"{tool}.") or (bool(self.path) and listed)

    def hatch_hook(self) -> tuple[str, str] | None:
        """The file and the table that a hatchling project lacks to turn our hook on."""
        name, prefix, table = "pyproject.toml", "tool.hatch.", self.pyproject.get("tool", {})
        table = table.get("hatch", {})
        if (self.root / "hatch.toml").is_file():
            try:
                own = tomllib.loads((self.root / "hatch.toml").read_text(encoding="utf-8-sig"))
            except ValueError as error:
                raise BuildError(f"hatch.toml is not valid TOML in UTF-8: {error}") from None
            if "build" in own:  # which then replaces the table in pyproject.toml
                name, prefix, table = "hatch.toml", "", own
        build = table.get("build", {})
        places = build, build.get("targets", {}).get("wheel", {})
        present = any("cubinet" in place.get("hooks", {}) for place in places)
        return None if present or not self.is_hatchling else (name, f"{prefix}build.hooks.cubinet")

    def missing(self) -> list[str]:
        """Its build requirements that this environment does not meet."""
        from packaging.requirements import InvalidRequirement, Requirement

        texts = [text for text in self.requires if not names_cubinet(text)]
        if self.is_setuptools:  # which has had the code of `wheel` in it since 70.1
            texts = [text for text in texts if not _names("wheel", text)]
            if not _version("wheel"):
                texts = [text for text in texts if text.strip() != "setuptools"]
            texts.append("setuptools" if _version("wheel") else "setuptools>=70.1")
        elif self.is_hatchling and not texts:
            texts.append("hatchling")
        found = []
        for text in dict.fromkeys(texts):
            try:
                needed = Requirement(text)
            except InvalidRequirement as error:
                raise BuildError(f"pyproject.toml, build-system.requires: {error}") from None
            version = _version(needed.name)
            met = version is not None and needed.specifier.contains(version, prereleases=True)
            if not met and (needed.marker is None or needed.marker.evaluate()):
                found.append(text)
        return found

    def build(self, kind: Kind, out: Path, env: Mapping[str, str]) -> Path:
        """Call the backend in a process of its own, with `env` added to the environment."""
        from pyproject_hooks import BackendUnavailable, BuildBackendHookCaller

        said = b""

        def run(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            nonlocal said
            variables = {**os.environ, **env, **(extra_environ or {}), **fresh}
            streams: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(cmd, cwd=cwd, env=variables, **streams)
            said = done.stdout
            done.check_returncode()

        with tempfile.TemporaryDirectory() as scratch:
            fresh = dict(self._fresh_build_folder(Path(scratch)))
            try:
                caller = BuildBackendHookCaller(
                    str(self.root), self.backend, self.path, run, sys.executable
                )
                hook = caller.build_wheel if kind == "wheel" else caller.build_sdist
                return out / hook(str(out))
            except subprocess.CalledProcessError:
                text = said.decode(errors="replace").strip()
                raise BackendFailure(f"the backend {self.backend} failed:\n{text}") from None
            except (BackendUnavailable, ValueError) as error:
                raise BackendFailure(f"the backend {self.backend} does not load: {error}") from None

    def _fresh_build_folder(self, scratch: Path) -> Iterator[tuple[str, str]]:
        """setuptools ships whatever an earlier build has left in build/, deleted files included."""
        if self.is_setuptools and "DIST_EXTRA_CONFIG" not in os.environ:
            base = str(scratch / "build").replace("%", "%%")
            (scratch / "extra.cfg").write_text(f"[build]\nbuild_base = {base}\n", encoding="utf-8")
            yield "DIST_EXTRA_CONFIG", str(scratch / "extra.cfg")


def _has_files_of_setuptools(root: Path) -> bool:
    """A setup.cfg may hold only the settings of other tools, such as flake8."""
    text = (root / "setup.cfg").read_bytes() if (root / "setup.cfg").is_file() else b""
    return (root / "setup.py").is_file() or bool(re.search(rb"\[(metadata|options)[].]", text))


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
