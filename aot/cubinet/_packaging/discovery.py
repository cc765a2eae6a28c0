"""Keep setuptools from taking the kernels' input folders for packages.

In a flat layout it refuses to go on when it finds a second one. A precompiled sdist carries a copy
of this file, so it imports nothing of cubinet.
"""

import importlib
from collections.abc import Iterable


def pass_over(folders: Iterable[str]) -> None:
    try:
        finder = importlib.import_module("setuptools.discovery").FlatLayoutPackageFinder
    except ImportError:  # one so old that it looks for no packages by itself
        return
    finder.DEFAULT_EXCLUDE += tuple(text for name in folders for text in (name, f"{name}.*"))
