"""Find the `from` setting, with a factory's arguments, by which a build reaches a live kernel."""

import dis
import enum
import fnmatch
import inspect
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types

from cubinet_runtime.jit import content_captures
from cubinet_runtime.jit.content_toolchain import from_toolchain

from ...._model.settings import Settings
from ...._model.uses import Use
from ...._support.errors import BuildError
from ...._support.paths import Locations
from ..ufuncs import ufunc_behind
from . import births

_TEST_FILES = ("test_*.py", "*_test.py", "conftest.py")


class Namer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._locations = Locations(settings.root)

    def fill(self, use: Use, kernel: Any) -> None:
        """Set the name and the module or locator of `use`, or raise with the reason."""
        if from_toolchain(kernel.py_func):
            raise BuildError("it is Numba's own.")
        if ufunc_behind(kernel):
            raise BuildError("Numba has written it, for @vectorize or @guvectorize.")
        if getattr(kernel, "extensions", None):
            raise BuildError("extensions= runs Python at each launch, which a wheel cannot do.")
        if listed := self._in_settings(kernel):
            use.module, use.name, use.locator = listed
            return
        reasons = []
        for attempt in (self._by_name, self._by_factory, self._by_function):
            try:
                if found := attempt(kernel):
                    use.name, use.locator = found
                    return
            except BuildError as error:
                reasons.append(error)
        raise next(iter(reasons), None) or BuildError(
            "no module holds it after its import, and no function of a module returns it."
        )

    def reference(self, value: Any) -> str:
        """The module and name of a function, class, enum member, or one of Numba's types."""
        if isinstance(value, types.Type) and getattr(types, str(value), None) is value:
            return f"numba.cuda.types:{value}"
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
        if isinstance(value, enum.Enum):
            name = f"{type(value).__qualname__}.{value.name}"
        module = sys.modules.get(getattr(value, "__module__", None) or "")
        if module is None or _loaded(vars(module), name) is not value:
            raise BuildError(f"no module holds this {type(value).__name__} under its own name.")
        return f"{self._importable(vars(module))}:{name}"

    def _in_settings(self, kernel: Any) -> tuple[str, str, dict[str, Any]] | None:
        home = births.of(kernel).home or {}
        for module in self._settings.modules.values():
            for name, entry in module.kernels.items():
                owner, _, path = (entry.origin or "").partition(":")
                if not entry.factory and owner in sys.modules:
                    held = _loaded(vars(sys.modules[owner]), path)
                    if held is kernel or (held is kernel.py_func and _has_no_options(kernel)):
                        return module.name, name, {"from": entry.origin}
            if any(os.path.samefile(path, _file_of(home)) for path in module.sources):
                for path in _paths_to(kernel, home):
                    if "." not in path:
                        return module.name, path, {}
        return None

    def _by_name(self, kernel: Any) -> tuple[str, dict[str, Any]] | None:
        home = births.of(kernel).home or {}
        for path in _paths_to(kernel, home):
            own = path.rpartition(".")[2] == kernel.py_func.__name__
            name = kernel.py_func.__name__ if own else path.partition(".")[0]
            return name, {"from": f"{self._importable(home)}:{path}"}
        return None

    def _by_factory(self, kernel: Any) -> tuple[str, dict[str, Any]] | None:
        reason = None
        calls = births.of(kernel).factories
        for index in range(_last_to_set_a_global(calls, kernel), len(calls)):
            code, names, _ = calls[index]
            factory = _loaded(names, code.co_qualname)
            # A decorator may change the arguments, so it is the outermost call that counts.
            layers = _layers(factory)
            returns = calls[index : index + len(layers)]
            if not layers or [id(f.__code__) for f in layers] != [id(r[0]) for r in returns]:
                continue
            try:
                origin = f"{self._importable(names)}:{code.co_qualname}"
                args, kwargs = _arguments(layers[-1], returns[-1][2])
                if isinstance(factory, classmethod):
                    origin = f"{self.reference(args.pop(0))}.{code.co_name}"
                arguments: dict[str, Any] = {"args": [*map(self._toml, args)]}
                if kwargs:
                    arguments["kwargs"] = {key: self._toml(kwargs[key]) for key in sorted(kwargs)}
            except BuildError as error:
                reason = reason or BuildError(f"it comes from {code.co_qualname}(), but {error}")
                continue
            values = [*arguments["args"], *arguments.get("kwargs", {}).values()]
            words = [kernel.py_func.__name__, *filter(None, map(_word, values))]
            return "_".join(words)[:80], {"from": origin, **arguments}
        if reason:
            raise reason
        return None

    def _by_function(self, kernel: Any) -> tuple[str, dict[str, Any]] | None:
        """A plain function, which its library decorates with no options when it is needed."""
        function = kernel.py_func
        nested = function.__closure__ or "<locals>" in function.__qualname__
        if not nested and _has_no_options(kernel):
            for path in _paths_to(function, function.__globals__):
                origin = f"{self._importable(function.__globals__)}:{path}"
                return path.partition(".")[0], {"from": origin}
        return None

    def _toml(self, value: Any) -> Any:
        """The inverse of what references.py does with a factory's argument."""
        if type(value) in (bool, float, str) or (type(value) is int and abs(value) < 2**63):
            return value
        if type(value) is tuple:
            return [*map(self._toml, value)]
        if value is None:
            return {"from": "builtins:None"}
        if isinstance(value, np.dtype) and value.kind in "biufc":
            return {"from": "numpy:dtype", "args": [str(value)]}
        if isinstance(value, np.bool_ | np.integer | np.floating):
            return {"from": self.reference(type(value)), "args": [self._toml(value.item())]}
        try:
            return {"from": self.reference(value)}
        except BuildError:
            raise BuildError(f"TOML cannot hold its argument, a {type(value).__name__}.") from None

    def _importable(self, names: dict[str, Any]) -> str:
        """The name under which a build can import the module with these globals."""
        file, name = Path(_file_of(names)), getattr(names.get("__spec__"), "name", "")
        shown = self._locations.portable(str(file))
        owners = (sys.modules.get(name), sys.modules["__main__"])
        if name and not any(getattr(owner, "__dict__", None) is names for owner in owners):
            raise BuildError(f"it was made in a copy of the globals of {name}, as by exec.")
        if any(fnmatch.fnmatch(file.name, pattern) for pattern in _TEST_FILES):
            raise BuildError(f"it belongs to the tests ({shown}).")
        if name and not self._locations.in_project(str(file)):
            return name
        stem = file.with_suffix("") if file.stem != "__init__" else file.parent
        if name and any(stem == r.joinpath(*name.split(".")) for r in self._settings.import_roots):
            return name
        raise BuildError(f"a build cannot import {shown} by name. Add that file to 'sources'.")


def _has_no_options(kernel: Any) -> bool:
    with births.unwatched():
        plain = cuda.jit(kernel.py_func)
    options = ("targetoptions", "_fastmath", "_debug", "_cubinet_is_eager", "_can_compile")
    return all(vars(plain).get(key) == vars(kernel).get(key) for key in options)


def _file_of(names: dict[str, Any]) -> str:
    file = names.get("__file__")
    return os.path.realpath(file) if file and os.path.exists(file) else os.devnull


def _loaded(names: dict[str, Any], path: str) -> Any:
    """What a dotted name leads to, without running any of the author's code."""
    first, *rest = path.split(".")
    value = names.get(first)
    for part in rest:
        value = inspect.getattr_static(value, part, None)
        value = value.__func__ if isinstance(value, staticmethod) else value
    return value


def _paths_to(target: Any, names: dict[str, Any]) -> Iterator[str]:
    """Globals that are `target`, its own name first, and then attributes of globals."""
    listed = sorted(names.copy(), key=lambda name: name != target.__name__)
    yield from (name for name in listed if names[name] is target)
    for name in listed:
        if (
            not isinstance(names[name], ModuleType)
            and content_captures.python_function(names[name]) is None
        ):
            members = inspect.getattr_static(names[name], "__dict__", None) and vars(names[name])
            paths = (f"{name}.{member}" for member in list(members or ()))
            yield from (path for path in paths if _loaded(names, path) is target)


def _layers(factory: Any) -> list[FunctionType]:
    """A decorated function, and then the wrappers around it."""
    wrappers: list[Any] = []
    innermost = inspect.unwrap(factory, stop=lambda wrapper: wrappers.append(wrapper))
    return [layer for layer in (innermost, *wrappers[::-1]) if isinstance(layer, FunctionType)]


def _last_to_set_a_global(calls: list[births.Call], kernel: Any) -> int:
    """The factories inside that call do not make the same kernel without it."""
    captured = (
        {capture.name for capture in content_captures.transitive(kernel.py_func)} if calls else ()
    )
    setters = (
        index
        for index, (code, _, _) in enumerate(calls)
        for step in dis.get_instructions(code)
        if step.opname in ("STORE_GLOBAL", "STORE_ATTR") and step.argval in captured
    )
    return max(setters, default=0)


def _arguments(
    factory: FunctionType, variables: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    code = factory.__code__
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for name, parameter in inspect.signature(factory, follow_wrapped=False).parameters.items():
        unpacks = parameter.kind is parameter.VAR_KEYWORD
        if name in _assigned(code) or (unpacks and "pop" in code.co_names):
            raise BuildError(f"that changes its parameter {name!r}, whose value is then lost.")
        value = variables[name]
        if unpacks:
            kwargs |= value
        elif parameter.kind is parameter.VAR_POSITIONAL:
            args += value
        elif parameter.kind is parameter.KEYWORD_ONLY:
            kwargs[name] = value
        else:
            args.append(value)
    return args, kwargs


def _assigned(code: CodeType) -> set[str]:
    names: set[str] = set()
    for step in dis.get_instructions(code):
        if step.opname.startswith(("STORE_FAST", "STORE_DEREF", "DELETE_FAST")):
            pair = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            names.update(pair[:1] if "LOAD" in step.opname else pair)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names |= _assigned(inner) & set(inner.co_freevars)
    return names


def _word(value: Any) -> str:
    """A factory's argument, as part of a name."""
    if isinstance(value, dict):
        value = value.get("args") or re.split("[:.]", value["from"])[-1]
    return re.sub(r"[^0-9A-Za-z]+", "_", str(value)).strip("_")
