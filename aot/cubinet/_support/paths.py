"""Name files so that no path of the build machine reaches a wheel."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Locations:
    root: Path

    def in_project(self, file: str) -> bool:
        path = Path(os.path.abspath(file))
        # A virtual environment inside the project is not part of it.
        return path.is_relative_to(self.root) and "site-packages" not in (
            path.relative_to(self.root).parts
        )

    def portable(self, file: str) -> str:
        """Relative to the project, or else to the folder that Python imports it from."""
        path = Path(os.path.abspath(file))
        if path.name.startswith("<"):  # such as <string>, which is in no folder
            return path.name
        if self.in_project(file):
            return path.relative_to(self.root).as_posix()
        folders = [folder for folder in sys.path if folder and path.is_relative_to(folder)]
        return path.relative_to(max(folders, key=len)).as_posix() if folders else path.name
