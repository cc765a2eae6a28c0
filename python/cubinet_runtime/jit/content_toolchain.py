"""Tell Python's, Numba's and NumPy's own objects from an author's, by where they lie on disk."""

import builtins
import cmath
import math
import operator
import os
import sys
from types import FunctionType, ModuleType

_STANDARD = (builtins, math, cmath, operator, sys.modules[operator.add.__module__])
# Each is a package with a folder of its own, unlike `cuda`, to which any project can add files.
_PACKAGES = ("numba", "numba.cuda", "numpy", "llvmlite", "cuda.bindings", "cuda.core")
_folders: dict[str, tuple[str, ...]] = {}
_files: dict[str, bool] = {}


def from_toolchain(value: object) -> bool:
    """Whether a function, class or module is fixed by the versions of Python, Numba and NumPy."""
    kind = type(value)
    if kind is FunctionType:  # `__module__` would follow functools.wraps
        return _is_theirs(value.__globals__.get("__file__"))  # type: ignore[attr-defined]
    if issubclass(kind, ModuleType):
        return any(value is own for own in _STANDARD) or _is_theirs(vars(value).get("__file__"))
    if not issubclass(kind, type) and not from_toolchain(kind):
        return False
    module = sys.modules.get(getattr(value, "__module__", None) or kind.__module__)
    return issubclass(type(module), ModuleType) and from_toolchain(module)


def is_standard(members: object) -> bool:
    """Whether these are the globals of a module of Python's standard library."""
    name = members.get("__name__") if type(members) is dict else None
    if type(name) is not str or name.partition(".")[0] not in sys.stdlib_module_names:
        return False
    file = members.get("__file__")  # type: ignore[attr-defined]
    if not isinstance(file, str):  # built in, unless it is only named so
        return name in sys.builtin_module_names
    return file.startswith(os.path.dirname(os.__file__))


def is_stock_module(members: object) -> bool:
    """Whether these are the very globals of a module of the toolchain or the standard library."""
    name = members.get("__name__") if type(members) is dict else None
    module = sys.modules.get(name) if type(name) is str else None
    own = getattr(module, "__dict__", None) is members
    return own and (from_toolchain(module) or is_standard(members))


def name_of(value: object) -> str | None:
    """The name under which the toolchain holds a function or class, if it does."""
    if not callable(value) or not from_toolchain(value):
        return None
    module = getattr(value, "__module__", None) or "numpy"  # older ufuncs have none
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    held: object = sys.modules.get(module)
    for part in name.split("."):
        held = getattr(held, part, None)
    if held is value or getattr(held, "py_func", None) is value:
        return f"{module}.{name}"
    # Vector types and the functions of libdevice are made in a loop.
    for module in ("numba.cuda", "numba.cuda.libdevice"):
        members = getattr(sys.modules.get(module), "__dict__", {})
        if names := [name for name, member in members.items() if member is value]:
            return f"{module}.{min(names)}"
    return None


def folders_of(package: str) -> tuple[str, ...]:
    """Each ends in a slash. A package that has not been imported has none."""
    if package not in _folders and package in sys.modules:
        paths = vars(sys.modules[package]).get("__path__", ())
        _folders[package] = tuple(os.path.join(path, "") for path in paths)
    return _folders.get(package, ())


def _is_theirs(file: object) -> bool:
    if not isinstance(file, str):
        return False
    if file not in _files:  # a package is imported before any of its files
        folders = tuple(folder for package in _PACKAGES for folder in folders_of(package))
        tests = tuple(os.path.join(folder, "tests", "") for folder in folders)
        _files[file] = file.startswith(folders) and not file.startswith(tests)
    return _files[file]
