"""Tell a project's files from installed ones, and name files without the build machine's paths."""

import csv
import functools
import os
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Locations:
    root: Path

    def in_project(self, file: str) -> bool:
        """An environment inside the project's folder is not part of it."""
        if not Path(os.path.abspath(file)).is_relative_to(self.root):
            return False
        home = installed_in(file)
        return home is None or self.root.is_relative_to(home)

    def portable(self, file: str) -> str:
        """Relative to the project, or else to the folder that Python imports it from."""
        path = Path(os.path.abspath(file))
        folder = self.root if self.in_project(file) else _import_folder(file)
        return path.relative_to(folder).as_posix() if folder else path.name


def installed_in(file: str) -> Path | None:
    """The folder of Python's library or of installed packages that the file lies in, if any."""
    return next((each for each in _import_folders(file) if _holds_installations(each)), None)


def distribution_of(file: str) -> dict[str, str]:
    """The name and version of what has installed the file, as its `.dist-info` spells them."""
    if not (home := installed_in(file)):
        return {}
    listed = [os.path.relpath(file, home)]
    for record in sorted(home.glob("*.dist-info/RECORD")):
        with record.open(encoding="utf-8", newline="") as rows:
            if any(row[:1] == listed for row in csv.reader(rows)):
                name, _, version = record.parent.stem.rpartition("-")
                return {name: version}
    return {}


def _import_folder(file: str) -> Path | None:
    return next(iter(_import_folders(file)), None)


def _import_folders(file: str) -> list[Path]:
    """Those of `sys.path` that it lies in, the innermost first."""
    path = os.path.abspath(file)
    found = (each for each in sys.path if each and path.startswith(os.path.join(each, "")))
    return [*map(Path, sorted(found, key=len, reverse=True))]


@functools.cache
def _holds_installations(folder: Path) -> bool:
    own = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))
    return folder in own or any(folder.glob("*.dist-info/RECORD"))
