"""The run time's files, as a module carries them. Quick to import, on any system."""

from pathlib import Path

from .archives import Files
from .cmake import package_directory

# In a project's own folders, its checkers would take these files for its code.
_UNCHECKED = b"\n# mypy: ignore-errors\n# ruff: noqa\n"


def directory() -> Path:
    return package_directory("cubinet_runtime")


def paths() -> list[Path]:
    return sorted([*directory().rglob("*.py"), *directory().rglob("*.pyi")])


def files() -> Files:
    """By their paths in a module's folder."""
    folder = directory()
    return {f"_runtime/{p.relative_to(folder).as_posix()}": p.read_bytes() for p in paths()}


def stubs() -> Files:
    """The same as type stubs, for a folder that is to have their types and not their code."""
    # In the order of `paths`, a real stub comes after the code that it describes, and replaces it.
    return unchecked({name.removesuffix("i") + "i": text for name, text in files().items()})


def unchecked(sources: Files) -> Files:
    return {
        name: text + _UNCHECKED * name.endswith((".py", ".pyi")) for name, text in sources.items()
    }
