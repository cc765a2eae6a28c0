"""The values that a kernel freezes, as text that `cubinet record` stores and a build compares.

The text stays in pyproject.toml, so it is the same under every Python and after an edit of the
kernel's code. That is what sets it apart from a kernel's content key. Numba's simulator gives the
same text, for fewer names.
"""

import enum
import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

import numpy as np
from numba.cuda import types

from cubinet_runtime.jit import content_captures, hook
from cubinet_runtime.jit.content_extensions import extensions
from cubinet_runtime.jit.content_toolchain import from_toolchain, is_stock_module, name_of

from ..._support.cache import digest
from ..._support.errors import BuildError

_OPTIONS = ("fastmath", "max_registers", "launch_bounds")
_BOOKS = (list, set, dict)  # in which Python code may keep what it has seen


def of(kernel: Any) -> dict[str, str]:
    """By name, with the function in front where a callee names it."""
    found: dict[str, list[str]] = {}
    for label, value in _values(kernel):
        if text := _text(value) or _name_in_numba(value):
            found.setdefault(label, []).append(text)
    # The closures of one factory share their labels, and their order says which has which value.
    return {
        label: " and ".join(texts if len({*texts}) > 1 else texts[:1])
        for label, texts in sorted(found.items())
    }


def code_of(kernel: Any) -> dict[str, str]:
    """What else tells two kernels apart. Only the keys that two of these share can be compared."""
    holders = [holder for holder, *_ in _reach(kernel, extended=False)]
    functions = [_code(function.__code__) for function in map(_function, holders) if function]
    found = {f"code under {sys.implementation.cache_tag}": _digest(functions)}
    if not hook.simulating():  # the simulator forgets them
        found["options"] = repr([*map(_options, holders)])
    return found


def check(kernel: Any, recorded: Mapping[str, str]) -> None:
    """A name that only one side has does not count: the code has been edited since."""
    built = of(kernel) if recorded else {}
    if lines := "".join(
        f"\n  {label} was {text}, and is now {built[label]}"
        for label, text in recorded.items()
        if built.get(label, text) != text
    ):
        raise BuildError(
            f"it would freeze other captured values than `cubinet record` saw:{lines}\n"
            "Give the build those values, through its environment or a 'setup' function, or use "
            "`cubinet record --capture`. If the new ones are right, record again, or delete the "
            "old ones from 'recorded_values' in pyproject.toml."
        )


def _values(kernel: Any) -> Iterator[tuple[str, Any]]:
    reached = [*_reach(kernel, extended=not hook.simulating())]
    assigned = {
        name
        for holder, _, in_python in reached
        if in_python and (function := _function(holder))
        for name in content_captures.assigned_in(function.__code__)
    }
    for holder, captures, in_python in reached:
        function = _function(holder)
        assert function is not None
        front = "" if holder is kernel else f"{function.__name__}: "
        for capture in captures:
            if not is_stock_module(capture.holder) and not (in_python and capture.name in assigned):
                yield front + capture.label, capture.value
        for name, parameter in inspect.signature(function).parameters.items():
            is_book = in_python and isinstance(parameter.default, _BOOKS)
            if parameter.default is not parameter.empty and not is_book:
                yield f"{front}the default of {name}", parameter.default


def _reach(
    kernel: Any, *, extended: bool
) -> Iterator[tuple[Any, list[content_captures.Capture], bool]]:
    """The kernel and its callees, each with what it captures, and whether it runs as Python.

    With `extended`, also the overloads and intrinsics that they name, which the simulator does not
    run. Those may keep books, as may the Python body of an overloaded function.
    """
    queue = [(kernel, content_captures.frozen_of(kernel), False)]
    seen = {kernel.py_func}
    known = extensions() if extended else []
    for holder, frozen, in_extension in queue:
        function = _function(holder)
        assert function is not None
        captures = content_captures.direct(function, {c.place: c.value for c in frozen})
        if in_extension:
            captures = [c for c in captures if not isinstance(c.value, _BOOKS)]
        yield holder, captures, in_extension
        for capture in sorted(captures, key=lambda capture: capture.label):
            for value in content_captures.members_of(capture.value):
                own = [each for each in known if callable(value) and each.subject is value]
                typers = [f for each in own for f in each.functions]
                # `register_jitable` compiles the function itself, and `overload` another.
                replaced = any(f is not value for f in typers)
                for other, extends in [
                    (value, in_extension or replaced),
                    *((f, True) for f in typers),
                ]:
                    callee = _function(other)
                    if callee and callee not in seen and content_captures.is_authors(callee):
                        seen.add(callee)
                        queue.append((other, content_captures.frozen_of(other) or frozen, extends))


def _options(holder: Any) -> object:
    """A device function's signatures count too, since they convert its arguments."""
    options = vars(holder).get("targetoptions", {})
    declared = vars(holder).get("declared", []) if options.get("device") else []
    return [_text(options.get(name) or None) for name in _OPTIONS], str(declared)


def _function(value: Any) -> FunctionType | None:
    simulated = type(value).__name__ == "FakeCUDAKernel"
    return value.py_func if simulated else content_captures.python_function(value)


def _name_in_numba(value: Any) -> str | None:
    """Of a function such as libdevice's. The simulator has others, so it leaves them out."""
    name = None if hook.simulating() else name_of(_function(value) or value)
    return name.rpartition(".")[2] if name and name.startswith("numba.") else None


def _text(value: Any) -> str | None:
    """A number as it is, and a digest of what is long or may be private. None if it is no data."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}({_text(value.value)})"
    if isinstance(value, np.bool_ | np.number):
        return f"{value.dtype}({value.item()!r})"
    if value is None or type(value) in (bool, int, float, complex):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic):
        fields = value.dtype.names or ()  # one by one, since the padding between them is garbage
        array: Any = np.asarray(value)
        contents = [_text(array[name]) for name in fields]
        if not fields and not value.dtype.hasobject:
            contents = [hashlib.sha256(value.tobytes()).hexdigest()]
        return _digest(value.dtype.str, fields, value.shape, contents)
    if isinstance(value, str | bytes):
        return _digest(value)
    if isinstance(value, tuple | list):
        return _digest(getattr(value, "_fields", ()), [*map(_text, value)])
    if isinstance(value, dict):
        return _digest("dict", [*map(_text, value.items())])
    if isinstance(value, set | frozenset):
        return _digest("set", sorted(str(_text(item)) for item in value))
    if isinstance(value, slice | range):
        return _digest(type(value).__name__, _text((value.start, value.stop, value.step)))
    if isinstance(value, enum.EnumType):
        members: Mapping[str, enum.Enum] = value.__members__
        return _digest([(name, _text(member)) for name, member in members.items()])
    if isinstance(value, np.dtype | types.Type):
        return str(value)
    if (function := _function(value)) and not from_toolchain(function):
        return f"{os.path.basename(function.__code__.co_filename)}:{function.__qualname__}"
    is_numbas = str(getattr(value, "__module__", "")).startswith("numba.")  # the simulator's differ
    if isinstance(value, type | np.ufunc | BuiltinFunctionType) and not is_numbas:
        return str(value.__name__)
    return None


def _digest(*parts: object) -> str:
    return f"sha256:{digest(*parts)[:16]}"


def _code(code: CodeType) -> object:
    constants = [_code(c) if isinstance(c, CodeType) else _text(c) for c in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, constants
