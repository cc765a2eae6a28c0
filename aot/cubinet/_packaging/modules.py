"""Build a project's modules alone, for another backend's wheel or for the source tree."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from cubinet_runtime.freshness import HEADING

from .._model.settings import Settings
from .._support.patches import environment
from . import archives, cmake, pure, skbuild
from .archives import Files
from .skbuild_internals import hooks

# scikit-build-core builds this in the project's stead. So the modules get the same CMake, the same
# flags and the same bytes as from cubinet.backend.
STAND_IN = """\
[project]
name = "modules"
version = "0"

[tool.scikit-build]
wheel.packages = []
"""


def build(settings: Settings, *, watching: bool = False) -> Files:
    """Their files, by their paths in a wheel. `watching` ones tell when they are out of date."""
    if pure.is_wanted(settings):
        return pure.wheel_files(settings)
    with _stand_in(settings) as project, environment({cmake.WATCHING: "1" * watching}):
        return archives.contents_of(Path(project.call(hooks.build_wheel, ".")))


def requirements(settings: Settings) -> list[str]:
    """CMake and Ninja, where the system lacks them."""
    if pure.is_wanted(settings):
        return []
    with _stand_in(settings) as project:
        return list(project.call(hooks.get_requires_for_build_wheel))


def names_in(files: Files) -> list[str]:
    """The modules among a wheel's files."""
    first = (name for name in files if name.endswith("/__init__.py"))
    built = (name for name in first if files[name].startswith(HEADING))
    return [name.removesuffix("/__init__.py").replace("/", ".") for name in built]


def files_of(module: str, files: Files) -> Files:
    """Those of one module, by their paths in its folder."""
    own = (name for name in files if archives.is_generated(name, [module]))
    return {name[len(module) + 1 :]: files[name] for name in own}


@contextmanager
def _stand_in(settings: Settings) -> Iterator[skbuild.Project]:
    variables = cmake.absolute_variables()
    del variables["PATH"]  # an isolated build must not find programs that need the outer packages
    with environment(variables), tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyproject.toml").write_text(STAND_IN, encoding="utf-8")
        with chdir(folder):
            yield skbuild.Project("wheel", modules_of=settings)
