"""The globals and closure variables that a function's compiled code would freeze.

The JIT takes their values when it compiles, which for `@cuda.jit(signature)` is at the decorator.
Whoever puts that compilation off sets two attributes of the dispatcher: `declared`, a list of
(argument types, return type), and `frozen`, the result of `freeze`.
"""

import builtins
import dis
import functools
import importlib
import sys
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .content_toolchain import from_toolchain, is_standard, is_stock_module

# Values to use in place of the current ones, by `Capture.place`.
Overrides = dict[tuple[int, str], Any]


class Capture(NamedTuple):
    label: str  # as the source spells it: "N", "config.N"
    holder: MutableMapping[str, Any] | CellType
    name: str
    value: Any
    user: str = ""  # the function that names it

    @property
    def place(self) -> tuple[int, str]:
        return id(self.holder), self.name

    def rebind(self, value: Any) -> None:
        if isinstance(self.holder, CellType):
            if value is _ABSENT:
                del self.holder.cell_contents
            else:
                self.holder.cell_contents = value
        elif value is _ABSENT:
            self.holder.pop(self.name, None)
        else:
            self.holder[self.name] = value

    def current(self) -> Any:
        if isinstance(self.holder, CellType):
            return self.holder.cell_contents
        return self.holder.get(self.name, self.value)


def python_function(value: object) -> FunctionType | None:
    """The function that Numba would compile for `value`: a dispatcher's, or itself."""
    if type(value) is FunctionType:
        return value
    is_dispatcher = hasattr(type(value), "get_call_template")
    return vars(value).get("py_func") if is_dispatcher else None


def is_authors(function: FunctionType) -> bool:
    """Code from `exec` is, even in a copy of the names of `math` or NumPy."""
    file = function.__code__.co_filename
    if file.startswith("<") and not file.startswith("<frozen "):
        return not is_stock_module(function.__globals__)
    return not from_toolchain(function) and not is_standard(function.__globals__)


def is_standard_table(capture: Capture) -> bool:
    return type(capture.value) in (list, set, dict) and is_standard(capture.holder)


def direct(function: FunctionType, overrides: Overrides | None = None) -> list[Capture]:
    """What `function` itself names. An attribute of a module counts, not the module."""
    overrides = overrides or {}
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    found: dict[str, Capture] = {}
    for is_global, name, attributes in _references(function.__code__):
        holder: Any = cells.get(name)
        if is_global:
            holder = function.__globals__
        label, value = name, _read(holder, name, overrides)
        if value is _ABSENT and is_global:
            holder = vars(builtins)
            value = _read(holder, name, overrides)
        if value is _ABSENT:
            continue
        for attribute in attributes:
            if not issubclass(type(value), ModuleType):
                break
            member = overrides.get((id(vars(value)), attribute), _ABSENT)
            if member is _ABSENT and (member := _member(value, attribute)) is _ABSENT:
                break
            label, holder, name, value = f"{label}.{attribute}", vars(value), attribute, member
        if label in found and found[label].holder is not holder:  # a global and a cell
            label += " (again)"
        found[label] = Capture(label, holder, name, value, function.__name__)
    return list(found.values())


def transitive(function: FunctionType) -> list[Capture]:
    """What `function` and the author's functions that it calls name.

    A module that is used as a value, as in `c = config; c.N`, may give any member that is named.
    The standard library's code and tables are left out: an overloaded function's Python body may
    use them, and through `sys.modules` they lead to everything.
    """
    functions, found, modules = [function], list[Capture](), list[Capture]()
    names: set[str] = set()
    taken: set[tuple[int, str]] = set()

    def take(capture: Capture) -> None:
        taken.add(capture.place)
        if is_standard_table(capture):
            return
        found.append(capture)
        for member in members_of(capture.value):
            callee = python_function(member)
            if callee and callee not in functions and is_authors(callee):
                functions.append(callee)
            elif issubclass(type(member), ModuleType) and not from_toolchain(member):
                modules.append(capture._replace(value=member))

    for current in functions:
        names |= names_in(current.__code__)
        for capture in direct(current):
            take(capture)
        for module in modules:
            members = vars(module.value)
            for name in sorted(names & members.keys()):
                if (id(members), name) not in taken:
                    label = f"{module.label}.{name}"
                    take(Capture(label, members, name, members[name], module.user))
    return found


def freeze(function: FunctionType) -> list[Capture]:
    """All that `function` reaches, with copies of the values that could change in place."""
    reached = transitive(function)
    callees = (python_function(m) for c in reached for m in members_of(c.value))
    return copies(reached, {function: None} | dict.fromkeys(filter(None, callees)))


def copies(reached: list[Capture], functions: Iterable[FunctionType]) -> list[Capture]:
    """As `freeze`, for whoever knows already what these functions name."""
    return [
        capture._replace(value=_copy(capture.value))
        for capture in reached + _names_on_the_way(functions)
        if not (_is_stock(capture.value) and is_stock_module(capture.holder))
    ]


def matters(frozen: list[Capture], overrides: Overrides) -> bool:
    """Whether it holds more than the toolchain's types and functions, each still in its place."""
    return any(
        not (capture.value is _ABSENT or _is_stock(capture.value))
        or _read(capture.holder, capture.name, overrides) is not capture.value
        for capture in frozen
    )


@contextmanager
def restored(frozen: list[Capture]) -> Iterator[None]:
    """Put the values of `freeze` back for a while.

    Other threads and imports go on meanwhile. So what has not changed stays in its place, and
    what they assign is kept.
    """
    changed = []
    for capture in {capture.place: capture for capture in frozen}.values():
        if not _is_copy(capture.value, now := _read(capture.holder, capture.name, {})):
            changed.append((capture, now))
    for capture, _ in changed:
        capture.rebind(capture.value)
    try:
        yield
    finally:
        for capture, now in changed:
            if _read(capture.holder, capture.name, {}) is capture.value:
                capture.rebind(now)


def frozen_of(dispatcher: object) -> list[Capture]:
    frozen: list[Capture] = getattr(dispatcher, "__dict__", {}).get("frozen", [])
    return frozen


@functools.cache
def names_in(code: CodeType) -> frozenset[str]:
    """Every name that `code` could read an attribute by, `getattr(x, "name")` included."""
    names = {*code.co_names, *(item for item in code.co_consts if type(item) is str)}
    return frozenset(names.union(*map(names_in, _inner(code))))


def assigned_in(code: CodeType) -> Iterator[str]:
    """The globals, cells and attributes that `code` sets."""
    for each in dis.get_instructions(code):
        if each.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
            yield each.argval
        elif isinstance(each.argval, CodeType):
            yield from assigned_in(each.argval)


def imports(code: CodeType) -> bool:
    return dis.opmap["IMPORT_NAME"] in code.co_code[::2] or any(map(imports, _inner(code)))


_ABSENT: Any = object()


def _is_stock(value: Any) -> bool:
    return callable(value) and from_toolchain(value) and not python_function(value)


def _read(holder: Any, name: str, overrides: Overrides) -> Any:
    if (id(holder), name) in overrides:
        return overrides[id(holder), name]
    if type(holder) is not CellType:
        return holder.get(name, _ABSENT) if holder else _ABSENT
    try:
        return holder.cell_contents
    except ValueError:
        return _ABSENT


def _member(module: Any, name: str) -> Any:
    """Numba imports some of its modules, such as `cuda.fp16`, only when it first compiles."""
    if not hasattr(module, name) and from_toolchain(module):
        with suppress(ImportError):
            importlib.import_module(f"{module.__name__}.{name}")
    return getattr(module, name, _ABSENT)


def _names_on_the_way(functions: Iterable[FunctionType]) -> list[Capture]:
    """Those that could be bound later: `config` of `config.N`, and a global that hides `max`."""
    found = []
    for each in filter(is_authors, functions):
        cells = dict(zip(each.__code__.co_freevars, each.__closure__ or (), strict=True))
        for is_global, first, attributes in _references(each.__code__):
            holder: Any = each.__globals__ if is_global else cells.get(first)
            if is_global and first not in holder and first in vars(builtins):
                found.append(Capture(first, holder, first, _ABSENT, each.__name__))
            for name in [first, *attributes][:-1]:
                module = _read(holder, name, {})
                if not issubclass(type(module), ModuleType):
                    break
                found.append(Capture(name, holder, name, module, each.__name__))
                holder = vars(module)
    return list({capture.place: capture for capture in found}.values())


def members_of(value: Any, within: tuple[int, ...] = ()) -> Iterator[Any]:
    if issubclass(type(value), tuple) or type(value) in (list, dict):
        if id(value) not in within:
            for item in value.values() if type(value) is dict else value:
                yield from members_of(item, (*within, id(value)))
    else:
        yield value


def _copy(value: Any, within: tuple[int, ...] = ()) -> Any:
    kind, numpy = type(value), sys.modules["numpy"]
    if issubclass(kind, numpy.ndarray | numpy.void):
        return value.copy("K")
    if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return tuple.__new__(kind, (_copy(item, within) for item in value))
    if kind in (list, set, dict) and id(value) not in within:
        items = value.items() if kind is dict else value
        return kind(_copy(item, (*within, id(value))) for item in items)
    return value


def _is_copy(copy: Any, value: Any) -> bool:
    """Whether `value` is still as it was when `_copy` made `copy`."""
    kind, numpy = type(copy), sys.modules["numpy"]
    if copy is value or kind is not type(value):
        return copy is value
    if issubclass(kind, numpy.ndarray | numpy.void):
        alike = (copy.dtype, copy.shape, copy.strides) == (value.dtype, value.shape, value.strides)
        return alike and copy.tobytes() == value.tobytes()
    if kind is dict:
        return _is_copy([*copy.items()], [*value.items()])
    if kind is list or issubclass(kind, tuple):
        return len(copy) == len(value) and all(map(_is_copy, copy, value))
    return kind is set and {*map(id, copy)} == {*map(id, value)}


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if type(constant) is CodeType]


@functools.cache
def _references(code: CodeType) -> list[tuple[bool, str, list[str]]]:
    """Each global or cell that is loaded, with the attributes that are then read from it."""
    found: list[tuple[bool, str, list[str]]] = []
    attributes: list[str] | None = None
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            attributes = []
            found.append((instruction.opname == "LOAD_GLOBAL", instruction.argval, attributes))
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and not instruction.is_jump_target:
            if attributes is not None:
                attributes.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG" or instruction.is_jump_target:
            attributes = None
    return found + [reference for inner in _inner(code) for reference in _references(inner)]
