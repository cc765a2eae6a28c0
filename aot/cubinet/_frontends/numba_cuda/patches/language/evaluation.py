"""Work out, in Python, the value of a variable that depends on constants alone."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.core import ir, ir_utils

from cubinet_runtime.jit import content_captures
from cubinet_runtime.jit.content_toolchain import from_toolchain

from .statements import NAMED

WARP_SIZE = 32

_NUMBERS = (bool, int, float, complex, np.number, np.bool_, enum.Enum)
_DATA = (*_NUMBERS, str, bytes, tuple, list, dict, set, frozenset, range, np.ndarray, type(None))
_BUILTINS = (len, min, max, sum, abs, int, float, bool, round, pow, divmod, tuple, slice, sorted)
_NUMPY = (
    "array", "asarray", "prod", "sum", "max", "min", "shape", "size", "ndim", "dtype", "iinfo",
)  # fmt: skip
_METHODS = ("get", "index", "count", "keys", "values", "items", "bit_length", "item", "max", "min")


class UnknownError(Exception):
    """The value is known only at run time."""


@dataclass(frozen=True)
class _Outline:
    """An array or a tuple of which only these attributes are constant."""

    known: dict[str, Any]

    @classmethod
    def of(cls, shape: Any) -> "_Outline":
        shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        if shape == (0,):  # dynamic shared memory
            return cls({"ndim": 1})
        return cls({"shape": shape, "ndim": len(shape), "size": math.prod(shape), "len": shape[0]})


class Evaluator:
    def __init__(
        self, func_ir: Any, type_of: Callable[[str], Any] = lambda _: None, *, shapes: bool = True
    ) -> None:
        """`type_of` gives the type of a variable, or None. It is asked only as a last resort.

        With `shapes` it also follows local and shared arrays, and runs device functions.
        """
        self.blocks, self.type_of, self.shapes = func_ir.blocks, type_of, shapes
        self.definitions = ir_utils.build_definitions(func_ir.blocks)
        self._values: dict[str, Any] = {}
        self._unknown: set[str] = set()
        self.computed: set[str] = set()  # those that running the kernel would add nothing to

    def value(self, variable: Any) -> Any:
        name = variable.name
        if name in self._unknown:
            raise UnknownError
        if name not in self._values:
            self._unknown.add(name)  # also for now, in case a loop leads back to it
            try:
                (definition,) = self.definitions[name]
                self._values[name] = self._computed(definition)
                self.computed.add(name)
            except Exception:  # whatever Python makes of it, Numba gets it as it was written
                self._values[name] = _from_type(self.type_of(name))
            self._unknown.discard(name)
        return self._values[name]

    def _computed(self, node: Any) -> Any:
        if isinstance(node, NAMED):
            return node.value
        if isinstance(node, ir.var_types):
            return self.value(node)
        match node.op:
            case "getattr":
                return _attribute(self.value(node.value), node.attr)
            case "static_getitem":
                return self._data(node.value)[node.index]
            case "getitem":
                return self._data(node.value)[self.value(node.index)]
            case "binop":
                return node.fn(self._data(node.lhs), self._data(node.rhs))
            case "inplace_binop" if isinstance(self.value(node.lhs), (*_NUMBERS, tuple)):
                return node.immutable_fn(self._data(node.lhs), self._data(node.rhs))
            case "unary":
                return node.fn(self._data(node.value))
            case "build_tuple":
                return tuple(map(self.value, node.items))
            case "exhaust_iter":
                return tuple(self._data(node.value))
            case "cast":
                return self.value(node.value)
            case "call" if not node.vararg:
                return self._called(node)
            case "phi":
                ways = zip(node.incoming_values, node.incoming_blocks, strict=True)
                (only,) = {self._data(each) for each, block in ways if self._may_run(block)}
                return only
        raise UnknownError

    def _data(self, variable: Any) -> Any:
        """Not, say, the object that stands for `cuda.laneid`. Integers are wide, as in a kernel."""
        value = self.value(variable)
        if not _is_data(value):
            raise UnknownError
        return int(value) if isinstance(value, np.integer) else value

    def _called(self, call: Any) -> Any:
        function, named = self.value(call.func), dict(call.kws)
        if not self.shapes and content_captures.python_function(function):
            raise UnknownError
        if self.shapes and (function is cuda.local.array or function is cuda.shared.array):
            return _Outline.of(self._data(named.get("shape") or call.args[0]))
        if function is cuda.const.array_like:
            return self._data(call.args[0])
        if function is len and isinstance(outline := self.value(call.args[0]), _Outline):
            return outline.known["len"]
        arguments = [*map(self.value, call.args)]
        keywords = {key: self.value(each) for key, each in named.items()}
        if not all(_is_data(each) or _is_type(each) for each in (*arguments, *keywords.values())):
            raise UnknownError
        if isinstance(function, np.ufunc) and (len(arguments) > function.nin or keywords):
            raise UnknownError  # it would write to `out`
        return _in_python(function)(*arguments, **keywords)

    def _may_run(self, label: int) -> bool:
        """Whether a way leads to the block, given the branches that constants decide."""
        seen, pending = set(), [min(self.blocks)]
        while pending and label not in seen:
            if (current := pending.pop()) not in seen:
                seen.add(current)
                end = self.blocks[current].terminator
                following = end.get_targets()
                try:
                    if isinstance(end, ir.branch_types):
                        following = [end.truebr if self._data(end.cond) else end.falsebr]
                except UnknownError:
                    pass
                pending += following
        return label in seen


def _is_data(value: Any) -> bool:
    return all(map(_is_data, value)) if isinstance(value, tuple) else isinstance(value, _DATA)


def _is_type(value: Any) -> bool:
    plain = isinstance(value, type) and issubclass(value, (np.generic, *_NUMBERS))
    return plain or isinstance(value, np.dtype)


def _from_type(kind: Any) -> Any:
    if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral):
        return kind.literal_value
    if isinstance(kind, types.Omitted):
        return kind.value
    if isinstance(kind, types.NestedArray):
        return _Outline.of(kind.shape)
    if isinstance(kind, types.Array):
        bits = getattr(kind.dtype, "bitwidth", None)
        return _Outline({"ndim": kind.ndim} | ({"itemsize": bits // 8} if bits else {}))
    if isinstance(kind, types.BaseTuple):
        if all(isinstance(each, types.IntegerLiteral) for each in kind):
            return tuple(each.literal_value for each in kind)
        return _Outline({"len": len(kind)})
    raise UnknownError


def _attribute(holder: Any, name: str) -> Any:
    if isinstance(holder, _Outline):
        return holder.known[name]
    if isinstance(holder, ModuleType) and (holder, name) == (cuda, "warpsize"):
        return WARP_SIZE
    # The attributes of other objects are neither frozen at the decorator nor checked for stubs.
    if not isinstance(holder, (*_DATA, ModuleType, enum.EnumType)) and not from_toolchain(holder):
        raise UnknownError
    return getattr(holder, name)


def _in_python(function: Any) -> Any:
    """What computes the same at build time, for a function that depends on its arguments alone."""
    if isinstance(function, types.Integer | types.Float):
        return function.cast_python_value
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if (
        any(function is each for each in _BUILTINS)
        or owner is math
        or (name in _METHODS and owner is not None and isinstance(owner, _DATA))
        or (name in _NUMPY and function is getattr(np, name))
        or isinstance(function, np.ufunc)
        or _is_type(function)
    ):
        return function
    source = content_captures.python_function(function)
    if source is None or source is function:
        raise UnknownError

    def run(*arguments: Any, **keywords: Any) -> Any:
        """A device function, with Python's versions of all that it names."""
        named = {each.label: _usable(each.value) for each in content_captures.direct(source)}
        space = source.__globals__ | named
        closure = tuple(CellType(named.get(n, c.cell_contents)) for n, c in _cells(source))
        copy = FunctionType(source.__code__, space, None, source.__defaults__, closure)
        return copy(*arguments, **keywords)

    return run


def _usable(value: Any) -> Any:
    return value if _is_data(value) or value is range else _in_python(value)


def _cells(function: FunctionType) -> list[tuple[str, CellType]]:
    return list(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
