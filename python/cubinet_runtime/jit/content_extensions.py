"""Find what other code has registered with Numba, which a kernel can use without naming it."""

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from .content_toolchain import from_toolchain

_LISTS = ("functions", "attributes", "globals", "getattrs", "setattrs", "casts", "constants")
_NAMES = ("registry", "builtin_registry", "rewrite_registry", "typing_registry", "target_registry")


class Extension(NamedTuple):
    functions: list[FunctionType]  # the author's
    subject: object  # the function, type or attribute's name that it is registered for
    details: list[object]  # the types that it takes, and its options
    attributes: list[str]  # those that it defines, if it defines nothing else
    general: bool  # a kernel may use it without naming any object of its author's


_found: list[Extension] = []
_read: dict[int, int] = {}  # by a list's id, how many of its entries have been looked at
_registries: dict[int, Any] = {}
_modules: set[str] = set()


def extensions() -> list[Extension]:
    """Numba's registries only grow, so each entry is looked at once."""
    for registry in _all_registries():
        lists = [(name, vars(registry).get(name, ())) for name in _LISTS]
        lists += (("rewrites", each) for each in vars(registry).get("rewrites", {}).values())
        for name, entries in lists:
            new = entries[_read.get(id(entries), 0) :]
            _read[id(entries)] = len(entries)
            _found.extend(filter(None, (_extension(name, entry) for entry in new)))
    return _found


def _all_registries() -> list[Any]:
    """Numba's own, and any that was installed in the contexts of its CUDA target."""
    candidates: list[Any] = []
    for name in [n for n in list(sys.modules) if n.startswith("numba.") and n not in _modules]:
        members = vars(sys.modules[name])
        candidates += map(members.get, _NAMES)
        _modules.add(name)
    target = vars(sys.modules["numba.cuda.descriptor"].cuda_target)
    for context in target.values():
        candidates += getattr(context, "_registries", ())
    for each in candidates:
        if type(each).__name__ in ("Registry", "RewriteRegistry"):
            _registries[id(each)] = each
    return list(_registries.values())


def _extension(kind: str, entry: Any) -> Extension | None:
    templates: Any = ()
    code: list[Any]
    details: list[Any]
    if type(entry) is not tuple:
        code, subject, details, templates = [], getattr(entry, "key", None), [], [entry]
    elif kind == "globals":
        code, subject, details = [], entry[0], []
        templates = getattr(entry[1], "templates", ())
    else:
        code, subject, details = [entry[0]], entry[1] if len(entry) > 2 else None, [*entry[-1]]
    attributes = [subject] if kind in ("getattrs", "setattrs") and subject else []
    for template in templates:
        members = vars(template)
        if members.get("metadata", {}).get("target") != "cpu":
            code += members.values()
            details += [members.get("_jit_options"), members.get("cases")]
            if kind == "attributes" and "generic_resolve" not in members:
                attributes += [name[8:] for name in members if name.startswith("resolve_")]
                attributes += [members["_attr"]] if "_attr" in members else []
    functions = [each for each in _functions_within(code) if not from_toolchain(each)]
    if not functions:
        return None
    general = all(map(_is_common, (subject, *details)))
    return Extension(functions, subject, details, attributes, general)


def _is_common(value: object) -> bool:
    return value is None or type(value) in (str, dict, list) or from_toolchain(value)


def _functions_within(members: list[Any]) -> Iterator[FunctionType]:
    """A template holds its functions as attributes, and a wrapper in its closure."""
    for member in members:
        function = member.__func__ if type(member) in (staticmethod, classmethod) else member
        if type(function) is FunctionType:
            yield function
            for cell in function.__closure__ or ():
                try:
                    if type(cell.cell_contents) is FunctionType:
                        yield cell.cell_contents
                except ValueError:  # an empty cell
                    continue
