"""The values that a kernel freezes, as text that `cubinet record` stores and a build compares.

The text stays in pyproject.toml, so it is the same under every Python, under Numba's simulator,
and after an edit of the kernel's code. That is what sets it apart from a kernel's content key.
"""

import enum
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

import numpy as np
from numba.cuda import types

from cubinet_runtime.jit import content_captures
from cubinet_runtime.jit.content_toolchain import from_toolchain

from ..._support.cache import digest
from ..._support.errors import BuildError

_OPTIONS = ("fastmath", "max_registers", "launch_bounds")


def of(kernel: Any) -> dict[str, str]:
    """By name, with the function in front where a callee names it."""
    found: dict[str, set[str]] = {}
    for function, captures in _reach(kernel):
        for capture in captures:
            if not _is_toolchain(capture.holder) and (text := _text(capture.value)):
                own = function is kernel.py_func
                label = capture.label if own else f"{function.__name__}: {capture.label}"
                found.setdefault(label, set()).add(text)
    return {label: " and ".join(sorted(texts)) for label, texts in sorted(found.items())}


def worth_storing(values: Mapping[str, str]) -> dict[str, str]:
    """Without the like of `sqrt = "sqrt"`."""
    return {k: text for k, text in values.items() if not f" {k}".endswith((f" {text}", f".{text}"))}


def code_of(kernel: Any) -> dict[str, str]:
    """What else tells two kernels apart. Only the keys that two of these share can be compared."""
    functions = [(_code(f.__code__), _text(f.__defaults__)) for f, _ in _reach(kernel)]
    found = {f"code under {sys.implementation.cache_tag}": _digest(functions)}
    if options := vars(kernel).get("targetoptions"):  # the simulator forgets them
        found["options"] = repr([options.get(name) or None for name in _OPTIONS])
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


def _reach(kernel: Any) -> Iterator[tuple[FunctionType, list[content_captures.Capture]]]:
    """The kernel's function and its callees, each with what it captures when it is compiled."""
    queue = [(kernel, content_captures.frozen_of(kernel))]
    seen = {kernel.py_func}
    for holder, frozen in queue:
        function = _function(holder)
        assert function is not None
        captures = content_captures.direct(
            function, {(id(c.holder), c.name): c.value for c in frozen}
        )
        yield function, captures
        for capture in captures:
            for value in capture.value if isinstance(capture.value, tuple) else [capture.value]:
                callee = _function(value)
                if callee and callee not in seen and not from_toolchain(callee):
                    seen.add(callee)
                    queue.append((value, content_captures.frozen_of(value) or frozen))


def _function(value: Any) -> FunctionType | None:
    simulated = type(value).__name__ == "FakeCUDAKernel"
    return value.py_func if simulated else content_captures.python_function(value)


def _is_toolchain(holder: Any) -> bool:
    name = holder.get("__name__") if isinstance(holder, dict) else None
    module = sys.modules.get(name) if isinstance(name, str) else None
    return module is not None and vars(module) is holder and from_toolchain(module)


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
