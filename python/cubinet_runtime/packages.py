"""Notice that a package has been replaced since its kernels were compiled into this module."""

import os
import sys
import warnings

_SUFFIX = ".dist-info"


def warn_of_changes(module: str, versions: dict[str, str]) -> None:
    """`versions` has the names and versions as they stood in those of the `.dist-info` folders."""
    for package, built in versions.items():
        if (installed := _version_of(package)) not in (None, built):
            warnings.warn(
                f"{module} holds kernels of {package} {built}, but {package} {installed} is "
                f"installed. They keep their old code until you build {module} again.",
                RuntimeWarning,
                stacklevel=4,  # past `bind` and the module's own __init__.py
            )


def _version_of(package: str) -> str | None:
    """By the folder's name, since importing `importlib.metadata` takes tens of milliseconds."""
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except OSError:
            continue
        for name in names:
            own, _, version = name.removesuffix(_SUFFIX).rpartition("-")
            if name.endswith(_SUFFIX) and _spelling(own) == _spelling(package):
                return version
    return None


def _spelling(name: str) -> str:
    return name.lower().replace(".", "_").replace("-", "_")
