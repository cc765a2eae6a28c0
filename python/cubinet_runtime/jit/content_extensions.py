"""Find what other code has registered with Numba, which a kernel can use without naming it."""

import functools
import sys
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from .content_toolchain import from_toolchain

_LISTS = ("functions", "attributes", "globals", "getattrs", "setattrs", "casts", "constants")
_NAMES = ("registry", "builtin_registry", "rewrite_registry", "typing_registry", "target_registry")
# What Numba keeps in a template, and is described elsewhere or does not decide the code.
_BOOKKEEPING = (
    *("key", "metadata", "cases", "_attr", "_jit_options", "_strict", "_inline", "_abc_impl"),
    *("_impl_cache", "_compiled_overloads", "_overload_cache", "_inline_overloads"),
)


class Extension(NamedTuple):
    functions: list[Any]  # the author's, and any other callable of theirs
    subject: object  # the function, type or attribute's name that it is registered for
    details: list[object]  # the types that it takes, and its options
    attributes: list[str]  # those that it defines, if it defines nothing else
    general: bool  # a kernel may use it without naming any object of its author's


class _Answers(dict[type, bool]):
    """Remembers them by class. `functools.cache` would keep a tuple for each of Numba's thousands,
    and so many new objects can set off a full garbage collection, which outlasts a match."""

    def __init__(self, question: Callable[[type], bool]) -> None:
        self._question = question

    def __missing__(self, kind: type) -> bool:
        answer = self[kind] = self._question(kind)
        return answer


_found: list[Extension] = []
_read: dict[int, int] = {}  # by a list's id, how many of its entries have been looked at
_registries: dict[int, Any] = {}
_modules: set[str] = set()


def extensions() -> list[Extension]:
    """Numba's registries only grow, so each entry is looked at once."""
    stock = _Answers(_is_stock)  # most templates are listed twice
    for registry in map(vars, _all_registries()):
        lists = [(name, registry[name]) for name in _LISTS if name in registry]
        lists += (("rewrites", each) for each in registry.get("rewrites", {}).values())
        for name, entries in lists:
            new = entries[_read.get(id(entries), 0) :]
            _read[id(entries)] = len(entries)
            if new:
                _found.extend(filter(None, (_extension(name, entry, stock) for entry in new)))
    return _found


def _all_registries() -> list[Any]:
    """Numba's own, and any that was installed in the contexts of its CUDA target."""
    candidates: list[Any] = []
    if not _modules.issuperset(sys.modules):  # which most calls can skip
        for name in [name for name in list(sys.modules) if name not in _modules]:
            if name.startswith("numba."):
                candidates += map(vars(sys.modules[name]).get, _NAMES)
            _modules.add(name)
    target = vars(sys.modules["numba.cuda.descriptor"].cuda_target)
    for context in target.values():
        candidates += getattr(context, "_registries", ())
    for each in candidates:
        if type(each).__name__ in ("Registry", "RewriteRegistry"):
            _registries[id(each)] = each
    return list(_registries.values())


def _extension(kind: str, entry: Any, stock: _Answers) -> Extension | None:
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
    if not code and all(map(stock.__getitem__, templates)):
        return None
    authored, tables = False, []
    for template in templates:
        classes = [template, *filter(_is_written, template.__mro__[1:])]
        members: dict[str, Any] = {}
        for base in reversed(classes):
            members.update(vars(base))
        if members.get("metadata", {}).get("target") != "cpu":
            authored = authored or len(classes) > 1 or _is_written(template)
            code += members.values()
            tables.append(members)
    functions = [
        each
        for each in _callables_within(code)
        if _is_authors(each) and (type(each) is FunctionType or each is not subject)
    ]
    if not functions and not authored:
        return None
    attributes = [subject] if kind in ("getattrs", "setattrs") and subject else []
    for members in tables:
        cases = [(case.return_type, *case.args) for case in members.get("cases") or ()]
        details += [members.get("_jit_options"), cases or None, *_settings(members)]
        if kind == "attributes" and "generic_resolve" not in members:
            attributes += [name[8:] for name in members if name.startswith("resolve_")]
            attributes += [members["_attr"]] if "_attr" in members else []
    general = all(map(_is_common, (subject, *details)))
    return Extension(functions, subject, details, attributes, general)


def _is_common(value: object) -> bool:
    return value is None or type(value) in (str, dict, list) or from_toolchain(value)


def _has_author(template: type) -> bool:
    """A class that a factory makes with `type` seems to come from `abc`."""
    return template.__module__ != "abc" and not from_toolchain(template)


_is_written = _Answers(_has_author).__getitem__


def _is_stock(template: type) -> bool:
    """Whether nothing in it is an author's, as in the thousands that every first match meets."""
    if any(map(_is_written, template.__mro__)):
        return False
    return not any(map(_is_authors, _callables_within(vars(template).values())))


def _settings(members: dict[str, Any]) -> list[object]:
    """A template's other attributes, which Numba or the author's methods may read."""
    settings = {
        name: value
        for name, value in sorted(members.items())
        if not name.startswith("__") and name not in _BOOKKEEPING
        if type(value) not in (FunctionType, staticmethod, classmethod)
        if (name, type(value)) != ("prefer_literal", bool) or value
    }
    return [settings] if settings else []


def _is_authors(value: Any) -> bool:
    """Whether calling it runs Python that is not the toolchain's."""
    if type(value) is FunctionType:
        return not from_toolchain(value)
    if type(value) is functools.partial:
        return _is_authors(value.func)
    if type(value) is MethodType:
        return _is_authors(value.__func__)
    if type(value) is functools._lru_cache_wrapper:
        return _is_authors(value.__wrapped__)
    call = None if issubclass(type(value), type) else type(value).__call__
    return type(call) is FunctionType and not from_toolchain(call)


def _callables_within(members: Iterable[Any]) -> list[Any]:
    """A template holds them as attributes, and a wrapper in its closure."""
    found = []
    for member in members:
        if type(member) is staticmethod or type(member) is classmethod:
            member = member.__func__
        if callable(member):
            found.append(member)
            for cell in (type(member) is FunctionType and member.__closure__) or ():
                try:
                    if callable(cell.cell_contents):
                        found.append(cell.cell_contents)
                except ValueError:  # an empty cell
                    continue
    return found
