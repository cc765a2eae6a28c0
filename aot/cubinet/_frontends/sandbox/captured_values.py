"""The globals and closure variables that a function's compiled code would freeze."""

import builtins
import dis
import functools
import sys
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, replace
from types import CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any


@dataclass(frozen=True)
class Capture:
    label: str  # as the source spells it: "N", "config.N"
    holder: MutableMapping[str, Any] | CellType
    name: str
    value: Any
    user: str = ""  # the function that names it

    def rebind(self, value: Any) -> None:
        if isinstance(self.holder, CellType):
            self.holder.cell_contents = value
        else:
            self.holder[self.name] = value

    def current(self) -> Any:
        if isinstance(self.holder, CellType):
            return self.holder.cell_contents
        return self.holder.get(self.name, self.value)


def python_function(value: object) -> FunctionType | None:
    """The function that Numba would compile for `value`: a dispatcher's, or itself."""
    if isinstance(value, FunctionType):
        return value
    is_dispatcher = hasattr(type(value), "get_call_template")
    return vars(value).get("py_func") if is_dispatcher else None


def direct(function: FunctionType) -> list[Capture]:
    """What `function` itself names. An attribute of a module counts, not the module."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    found = {}
    for is_global, name, attributes in _references(function.__code__):
        if is_global and name in function.__globals__:
            capture = Capture(name, function.__globals__, name, function.__globals__[name])
        elif is_global and name in vars(builtins):
            capture = Capture(name, vars(builtins), name, vars(builtins)[name])
        elif not is_global and name in cells and cells[name] != CellType():
            capture = Capture(name, cells[name], name, cells[name].cell_contents)
        else:
            continue
        for attribute in attributes:
            module = capture.value
            if not isinstance(module, ModuleType) or not hasattr(module, attribute):
                break
            label = f"{capture.label}.{attribute}"
            capture = Capture(label, vars(module), attribute, getattr(module, attribute))
        found[capture.label] = replace(capture, user=function.__name__)
    return list(found.values())


def transitive(function: FunctionType) -> list[Capture]:
    """What `function` and the author's functions that it calls name."""
    functions, found = [function], []
    for current in functions:
        for capture in direct(current):
            found.append(capture)
            members = capture.value if isinstance(capture.value, tuple) else [capture.value]
            for callee in filter(None, map(python_function, members)):
                if callee not in functions and not from_toolchain(callee):
                    functions.append(callee)
    return found


def from_toolchain(value: object) -> bool:
    """Whether a function, class or module is fixed by the versions of Python, Numba and NumPy."""
    if isinstance(value, ModuleType):
        module = value.__name__
    elif isinstance(value, FunctionType):  # `__module__` would follow functools.wraps
        module = value.__globals__.get("__name__", "")
    else:
        module = getattr(value, "__module__", None) or type(value).__module__
    return module.partition(".")[0] in (
        "numba", "numpy", "llvmlite", "cuda", "builtins", "math", "cmath", "operator", "_operator",
    )  # fmt: skip


def is_machinery(frame: FrameType) -> bool:
    """Whether a frame runs Python's library or the compiler, which probe any object they meet."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in sys.stdlib_module_names or package in ("numba", "typing_extensions")


@functools.cache
def _references(code: CodeType) -> list[tuple[bool, str, list[str]]]:
    return list(_scan(code))


def _scan(code: CodeType) -> Iterator[tuple[bool, str, list[str]]]:
    """Each global or cell that is loaded, with the attributes that are then read from it."""
    attributes: list[str] | None = None
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            attributes = []
            yield instruction.opname == "LOAD_GLOBAL", instruction.argval, attributes
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and not instruction.is_jump_target:
            if attributes is not None:
                attributes.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG" or instruction.is_jump_target:
            attributes = None
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _scan(constant)
