"""What cubinet adds to the wheel, editable wheel or sdist that another backend has made."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cubinet_runtime.freshness import is_built

from .._model import settings as settings_file
from .._model.settings import Settings
from .._support import console, interrupts
from . import archives, modules, pure, runtime_copy, scan, source_tree, startup, tags
from .archives import Files

# Names the folder of a project whose backend runs for a caller that adds the modules itself.
ADDED_BY_CALLER = "_CUBINET_ADDED_BY_CALLER"


def settings_for_hook(root: Path) -> Settings | None:
    """None if a backend's hook has nothing to do."""
    if os.environ.get(ADDED_BY_CALLER) == str(root.resolve()):
        return None
    with console.exit_on_error():
        settings = settings_file.parse(root, settings_file.read_pyproject(root))
    return settings if settings.modules else None


@contextmanager
def reporting() -> Iterator[None]:
    """End a hook as the backend ends: with a short error, and no process left."""
    with console.exit_on_error(), interrupts.ending_cleanly():
        yield


def input_folders(settings: Settings) -> list[str]:
    """Those at the top with captures, loose kernel files or a module: no packages of its own."""
    paths = (path for each in settings.modules.values() for path in (*each.captures, *each.sources))
    tops = {p.relative_to(settings.root).parts[0] for p in paths if settings.root in p.parents}
    tops -= {name.partition(".")[0] for name in settings.modules}
    tops = {top for top in tops if not (settings.root / top / "__init__.py").exists()}
    return sorted(tops | {name for name in settings.modules if is_built(str(settings.root / name))})


def tag_for(settings: Settings, theirs: str, their_files: Files, built: Files) -> str:
    if pure.is_wanted(settings):
        return archives.PURE if theirs.endswith("-none-any") else theirs
    kept = {
        n: data for n, data in their_files.items() if not archives.is_generated(n, settings.modules)
    }
    return tags.earned(theirs, kept | built)


def to_wheel(wheel: Path, settings: Settings, tag: str | None = None) -> Path:
    """The wheel with the modules in it. Its name changes with its tag."""
    built = modules.build(settings)
    tag = tag or tag_for(settings, archives.tag_of(wheel), archives.contents_of(wheel), built)
    return archives.amend_wheel(wheel, built, settings.modules, tag)


def to_editable(
    wheel: Path, settings: Settings, locate: Callable[[str], Path | None] = lambda _: None
) -> dict[str, Path]:
    """Put each module into its package, or else into the wheel. Gives the folders of the former.

    `locate` tells the folder of a module where the backend knows it.
    """
    for name, module in settings.modules.items():
        if module.is_empty:  # its kernels may be about to be recorded, from this very install
            console.warn(f"{name} is left out, since it has no kernels yet. Install again later.")
    filled = {name: module for name, module in settings.modules.items() if not module.is_empty}
    built = modules.build(replace(settings, modules=filled), watching=True) if filled else {}
    placed = {}
    for name, module in filled.items():
        if folder := locate(name) or source_tree.folder_in_package(settings, name):
            source_tree.put_module(settings, modules.files_of(name, built), folder, ignored=True)
            placed[name] = folder
            if module.replace_jit and not pure.is_wanted(settings):
                starting = startup.files(name, runtime_copy.directory(), folder)
                built |= {Path(path).name: contents for path, contents in starting.items()}
    rest = {name: data for name, data in built.items() if not archives.is_generated(name, placed)}
    archives.amend_wheel(wheel, rest, filled, archives.tag_of(wheel))
    return placed


def to_sdist(sdist: Path, settings: Settings) -> None:
    """Add the kernels' inputs that the backend's rules miss, and take out built modules."""
    root = settings.root
    present = {root / name for name in archives.names_in_sdist(sdist)}
    sources = [path for module in settings.modules.values() for path in module.sources]
    listed = {root / "pyproject.toml", *sources}
    for module in settings.modules.values():
        listed |= {path for folder in module.captures for path in folder.rglob("*.json")}
        listed |= {module.tuning} if module.tuning and module.tuning.is_file() else set()
    added = {}
    for path in sorted((listed | scan.with_neighbours(sources, root, present)) - present):
        if path.is_relative_to(root):
            added[path.relative_to(root).as_posix()] = path.read_bytes()
        else:
            console.warn(f"the sdist lacks {path}, which is outside the project's folder.")
    if guessed := [name for name in added if root / name not in listed]:
        console.warn(  # the project may have left one out on purpose
            f"your rules leave {', '.join(guessed)} out of the sdist, but kernel files import or "
            "name them, so cubinet has added them. Add them to your rules to end this warning."
        )
    generated = [*source_tree.generated_paths(settings)]
    if added or any(root / name in present for name in generated):
        archives.amend_sdist(sdist, added, generated)
