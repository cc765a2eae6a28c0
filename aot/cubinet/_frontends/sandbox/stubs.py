"""A stub stands for something that a build lacks: a package, the extension, or the GPU.

Whatever is done to a stub gives another stub, so a value that depends on it stays recognisable.
Where Python insists on a real truth value, number or text, guesses/answers.py makes one up.
"""

import hashlib
import importlib
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from . import machinery
from .guesses import answers, bytecode

_NUMBERS = (64, 1, 4096)
_LENGTHS = (2, 3, 0)
_MAX_LABEL = 120
_FROM_IMPORT = vars(importlib)["_bootstrap"]._handle_fromlist.__code__  # from stub import name
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
_KEY_STORES = ("BUILD_", "MAP_ADD", "SET_ADD", "STORE_SUBSCR")
_ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "xor": "^",
}  # fmt: skip
# The first guess is that of a recent version on a capable machine, which passes the usual guards.
_COMPARISONS = {
    "gt": (">", True), "ge": (">=", True), "lt": ("<", False), "le": ("<=", False),
}  # fmt: skip


class Stub:
    __slots__ = ("__dict__", "__weakref__", "_label", "_likely", "_members", "_reason")

    def __init__(self, label: str, reason: str, likely: bool = True) -> None:
        if len(label) > _MAX_LABEL:
            label = f"{label[:60]}...{hashlib.sha256(ascii(label).encode()).hexdigest()[:8]}"
        self._label, self._reason, self._likely = label, reason, likely
        self._members: dict[str, Stub] = {}

    def __repr__(self) -> str:
        return str(self) if _is_authors(sys._getframe(1)) else f"<stub {self._label}>"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this after the real type has failed."""
        if _is_authors(sys._getframe(1)):
            guess(self, "the type of {}", [None], complete=False)
        return type(self)

    def __getattr__(self, name: str) -> Any:
        # Numba asks any object for its type, and a stub must have none.
        special = name.startswith("__") and name not in ("__version__", "__name__")
        if special or name in ("_numba_type_", *Stub.__slots__):
            raise AttributeError(f"{name!r} of a stub")
        frame = answers.caller()
        if frame.f_code is _FROM_IMPORT:
            return member(self, name)
        answers.note_use(self._label, frame)
        by_name = bytecode.instruction(frame).opname not in _ATTRIBUTE_READS
        if by_name and (machinery.is_machinery(frame) or not _has(self, name)):
            raise AttributeError(f"{name!r} of the stub {self._label}")
        return str(self) if name == "__name__" else _or_none(member(self, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        answers.note_use(self._label, answers.caller())
        for value in (*args, *kwargs.values()):
            if isinstance(value, np.ndarray | ModuleType):
                place = answers.position(answers.caller())
                key = vars(value) if isinstance(value, ModuleType) else value
                answers.handed_over.setdefault(id(key), (key, place))
        given = [*map(text_of, args), *(f"{key}={text_of(value)}" for key, value in kwargs.items())]
        return _or_none(derived(self, f"{self._label}({', '.join(given)})"))

    def __getitem__(self, key: Any) -> Any:
        return _or_none(derived(self, f"{self._label}[{text_of(key)}]"))

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __enter__(self) -> "Stub":
        return self

    def __exit__(self, *error: Any) -> None:
        pass

    def __copy__(self, memo: Any = None) -> "Stub":
        return self

    __deepcopy__ = __copy__

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (_BaseType("StubBase", (_Base,), {"_stub": self}),)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if "out" in kwargs or method == "at":  # an array would keep its old contents
            return NotImplemented
        return derived(self, f"{ufunc.__name__}({', '.join(map(text_of, inputs))})")

    def __eq__(self, other: object) -> Any:
        return self is other or derived(self, f"({self._label} == {text_of(other)})", False)

    def __ne__(self, other: object) -> Any:
        return self is not other and derived(self, f"({self._label} != {text_of(other)})", False)

    def __hash__(self) -> int:
        frame = answers.caller()
        stored = bytecode.instruction(frame).opname.startswith(_KEY_STORES)
        if not stored and not machinery.is_machinery(frame):
            # A real value might have been found in this dict or set, and a stub is not.
            guess(self, "a look-up of {}", [None], complete=False)
        return id(self)

    def __bool__(self) -> bool:
        return decide(self, "{}", self._likely)

    def __contains__(self, item: object) -> bool:
        return bool(derived(self, f"({text_of(item)} in {self._label})", False))

    def __instancecheck__(self, value: object) -> bool:
        if isinstance(value, int | float | str | tuple | list | dict | np.ndarray | None):
            return False
        return bool(derived(self, f"isinstance({text_of(value)}, {self._label})", False))

    __subclasscheck__ = __instancecheck__

    def __index__(self) -> int:
        return int(guess(self, "the number {}", _NUMBERS, complete=False))

    def __float__(self) -> float:
        return float(self.__index__())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.__index__(), dtype)

    def __len__(self) -> int:
        return int(guess(self, "len({})", _LENGTHS, complete=False))

    def __iter__(self) -> Iterator[Any]:
        running = bytecode.instruction(answers.caller())
        count = running.argval if running.opname == "UNPACK_SEQUENCE" else len(self)
        return (derived(self, f"{self._label}[{index}]") for index in range(count))

    def __str__(self) -> str:
        text = _Text(guess(self, "the text of {}", ("64.64.64", "1.1.1"), complete=False))
        text.stub = self
        return text

    def __format__(self, specification: str) -> str:
        return str(self)


class _Text(str):
    """`str(stub)`, which turns back into the stub when Python code examines it."""

    __hash__ = str.__hash__
    stub: Stub

    def __getattribute__(self, name: str) -> Any:
        own = name == "stub" or name.startswith("__") or machinery.is_machinery(answers.caller())
        return super().__getattribute__(name) if own else getattr(self.stub, name)

    def __contains__(self, item: object) -> bool:
        return item in self.stub

    def __eq__(self, other: object) -> Any:
        return self is other or self.stub == other


class _BaseType(ABCMeta):
    def __getattr__(cls, name: str) -> Any:
        if name == "_stub":
            raise AttributeError(name)
        return getattr(cls._stub, name)


class _Base(metaclass=_BaseType):
    """What a class inherits from a stub: any constructor, and more stubs for what it lacks."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __init_subclass__(cls, **kwargs: Any) -> None:
        pass

    def __class_getitem__(cls, item: Any) -> type:
        return cls

    def __getattr__(self, name: str) -> Any:
        return getattr(type(self)._stub, name)


def member(stub: Stub, name: str) -> Stub:
    """One object for each name, whether it is read as an attribute or imported."""
    return stub._members.setdefault(name, derived(stub, f"{stub._label}.{name}"))


def explain(stub: Stub) -> str:
    return f"{stub._label}, but {stub._reason}"


def within(value: Any) -> Iterator[Stub]:
    """The stubs in a value that compiled code could freeze."""
    if isinstance(value, Stub):
        yield value
    elif isinstance(value, _Text):
        yield value.stub
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if item is not value:
                yield from within(item)


def derived(stub: Stub, label: str, likely: bool = True) -> Stub:
    return Stub(label, stub._reason, likely)


def guess(stub: Stub, question: str, choices: Any, *, complete: bool) -> Any:
    return answers.ask(
        question.replace("{}", stub._label, 1), stub._reason, choices, complete=complete
    )


def decide(stub: Stub, question: str, likely: bool) -> bool:
    return bool(guess(stub, question, (likely, not likely), complete=True))


def _is_authors(frame: FrameType) -> bool:
    return frame is answers.caller() and not machinery.is_machinery(frame)


def _has(stub: Stub, name: str) -> bool:
    """The answer to `hasattr`, or to `getattr` with a default."""
    return bool(derived(stub, f"hasattr({stub._label}, {name!r})"))


def _or_none(stub: Stub) -> Stub | None:
    """`is` consults no method, so that guess is due when the value is made.

    A test that is further away is found by guesses/watching.py.
    """
    chosen = answers.answers.get(f"({stub._label} is None)")
    tested = chosen or bytecode.tests_result_for_none(answers.caller())
    return None if tested and decide(stub, "({} is None)", False) else stub


def text_of(value: Any) -> str:
    """A value in a question, which must read the same in every process."""
    if isinstance(value, Stub | _Text):
        return next(within(value))._label
    if isinstance(value, tuple | list):
        return f"({', '.join(map(text_of, value))})"
    if isinstance(value, slice):
        return ":".join(text_of(part) for part in (value.start, value.stop, value.step))
    if isinstance(value, int | float | str | bytes | np.generic | None):
        return repr(value)
    return value.__name__ if type(value) is type else f"<{type(value).__name__}>"


def _operator(pattern: str, likely: bool = True) -> Callable[..., Stub]:
    return lambda stub, *rest: derived(
        stub, pattern.format(stub._label, *map(text_of, rest)), likely
    )


for _name, _symbol in _ARITHMETIC.items():
    setattr(Stub, f"__{_name}__", _operator(f"({{0}} {_symbol} {{1}})"))
    setattr(Stub, f"__r{_name}__", _operator(f"({{1}} {_symbol} {{0}})"))
for _name, (_symbol, _likely) in _COMPARISONS.items():
    setattr(Stub, f"__{_name}__", _operator(f"({{0}} {_symbol} {{1}})", _likely))
for _name in ("neg", "pos", "invert", "abs", "round", "floor", "ceil", "trunc"):
    setattr(Stub, f"__{_name}__", _operator(f"{_name}({{0}})"))
