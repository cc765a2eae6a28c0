"""Add the modules to what setuptools builds, after each of its commands has run.

Wrapping `run_command` leaves the project's own command classes alone, wherever it declares them.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._model import settings as settings_file
from .._model.settings import Settings
from .._support.errors import BuildError
from . import additions, archives, discovery, modules

_WITHOUT_A_WHEEL = ("install", "bdist_egg", "bdist_rpm", "bdist_dumb")


def attach(distribution: Any) -> None:
    root, run = Path.cwd(), distribution.run_command
    with suppress(BuildError):  # a command that needs the settings reports it
        project = settings_file.parse(root, settings_file.read_pyproject(root))
        discovery.pass_over([*additions.input_folders(project), *_output_folders(root)])

    def run_command(name: str) -> None:
        refused = name in _WITHOUT_A_WHEEL and name in getattr(distribution, "commands", ())
        wanted = (refused or name in _AFTER) and not distribution.have_run.get(name)
        settings = additions.settings_for_hook(root) if wanted else None
        if settings and refused:
            with additions.reporting():
                raise BuildError(f"`setup.py {name}` would leave the kernels out. Use pip.")
        run(name)
        if settings:
            with additions.reporting():
                _AFTER[name](distribution.get_command_obj(name), settings)

    distribution.run_command = run_command
    # This class stands in while an installer asks what the build requires, and is told so.
    asking = getattr(sys.modules.get("setuptools.build_meta"), "Distribution", ())
    if isinstance(distribution, asking) and (settings := additions.settings_for_hook(root)):
        with additions.reporting():
            needed = modules.requirements(settings)
        if needed:
            distribution.fetch_build_eggs(needed)


def _output_folders(root: Path) -> Iterator[str]:
    """Those that hold nothing but builds, as one does that `--out` names."""
    for folder in filter(Path.is_dir, root.iterdir()):
        with suppress(OSError):
            if all(path.name.endswith((".whl", ".tar.gz")) for path in folder.iterdir()):
                yield folder.name


def _after_wheel(command: Any, settings: Settings) -> None:
    made = command.distribution.dist_files
    kind, python, wheel = made[-1]
    try:
        made[-1] = kind, python, str(additions.to_wheel(Path(wheel), settings))
    except BaseException:
        Path(wheel).unlink(missing_ok=True)  # it has no kernels, and `setup.py` has put it in dist/
        raise


def _after_editable(command: Any, settings: Settings) -> None:
    def locate(module: str) -> Path | None:
        package, _, name = module.rpartition(".")
        folder = Path(command.get_finalized_command("build_py").get_package_dir(package))
        return settings.root / folder / name if package and folder.is_dir() else None

    wheel = max(Path(command.dist_dir).glob("*.editable-*.whl"), key=lambda p: p.stat().st_mtime)
    placed = additions.to_editable(wheel, settings, locate)
    if str(command.mode).lower() == "strict":  # it imports from a tree of links to each file
        files = archives.files_of(wheel)
        (tree,) = (files[n] for n in files if n.startswith("__editable__.") and n.endswith(".pth"))
        for module, folder in placed.items():
            links = Path(tree.decode().strip(), *module.split("."))
            for path in (path for path in folder.rglob("*") if path.is_file()):
                link = links / path.relative_to(folder)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(path)


def _after_sdist(command: Any, settings: Settings) -> None:
    for name in command.archive_files:
        if not name.endswith(".tar.gz"):
            raise BuildError(f"cubinet cannot add the kernels' sources to {name}. Make a .tar.gz.")
        additions.to_sdist(Path(name), settings)


_AFTER = {"bdist_wheel": _after_wheel, "editable_wheel": _after_editable, "sdist": _after_sdist}
