"""How values flow through one typed function, and how many bits each may need."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from numba import cuda
from numba.cuda import types
from numba.cuda.core import ir

WORD = 64
POSITION = 24  # the bits that an index or an extent counts for, so that `i * n + j` is not wide

_POSITIONS = (cuda.grid, cuda.gridsize, len, range, "shape", "size", "strides", "ndim", "laneid")
_COUNTS = (cuda.popc, cuda.clz, cuda.ffs)
_PASSING = ("copy", "cast", "getiter", "iternext", "pair_first", "exhaust_iter", int, abs)
_JOINING = (operator.add, operator.sub, operator.or_, operator.xor, operator.neg, min, max)


class Step(NamedTuple):
    """A statement, with operators and calls in one form."""

    statement: Any
    target: str  # empty if it assigns nothing
    action: Any  # a function, a type that is cast to, an attribute, or a name such as "copy"
    sources: tuple[str, ...]


class Flow:
    def __init__(self, lower: Any) -> None:
        self.types: dict[str, Any] = lower.fndesc.typemap
        self.signatures = lower.fndesc.calltypes
        self.key = lower.func_ir.func_id.func, *lower.fndesc.argtypes
        self.constants: dict[str, int] = {}
        self.makers: dict[str, list[Step]] = {}
        self.users: dict[str, list[Step]] = {}
        blocks = lower.func_ir.blocks
        self.steps = [self._step(each) for label in sorted(blocks) for each in blocks[label].body]
        for step in self.steps:
            self.makers.setdefault(step.target, []).append(step)
            for source in step.sources:
                self.users.setdefault(source, []).append(step)

    def type(self, name: str) -> Any:
        return types.unliteral(self.types[name])

    def constant(self, name: str) -> int | None:
        kind = self.types[name]
        is_literal = isinstance(kind, types.IntegerLiteral)
        return kind.literal_value if is_literal else self.constants.get(name)

    def callee(self, step: Step) -> tuple[Any, ...] | None:
        """The `key` of the device function that a step calls."""
        if step.action != "function":
            return None
        call = step.statement.value
        return self.types[call.func.name].dispatcher.py_func, *self.signatures[call].args

    def parameter(self, position: int) -> str | None:
        for step in self.steps:
            value = step.statement.value if step.target else None
            if isinstance(value, ir.arg_types) and value.index == position:
                return step.target
        return None

    def origin(self, name: str) -> Step:
        """The step that computes a value, behind any copies."""
        step = self.makers[name][0]
        while step.action == "copy" and len(self.makers[step.target]) == 1:
            step = self.makers[step.sources[0]][0]
        return step

    def is_complement(self, name: str) -> bool:
        """Whether it is written as `~x` or `-x`, so that `&` with it keeps the high bits."""
        negative = (self.constant(name) or 0) < 0
        return negative or self.origin(name).action in (operator.invert, operator.neg)

    def is_masked(self, name: str, bits: int) -> bool:
        """Whether no more than its low `bits` are ever used."""
        return all(
            step.action is operator.and_
            and any(0 < (self.constant(each) or 0) < 2**bits for each in step.sources)
            for step in self.uses(name)
        )

    def uses(self, name: str) -> Iterator[Step]:
        steps = self.spread([name], lambda step, _: step.action == "copy")
        return (step for step, _ in steps if step.action != "copy")

    def spread(
        self, names: Iterable[str], passes_on: Callable[[Step, str], bool]
    ) -> Iterator[tuple[Step, str]]:
        """Each use of these values and of those that they pass on to, with the value used."""
        pending = list(names)
        seen = set(pending)
        for name in pending:
            for step in self.users.get(name, ()):
                yield step, name
                if step.target and step.target not in seen and passes_on(step, name):
                    seen.add(step.target)
                    pending.append(step.target)

    @cached_property
    def bits(self) -> dict[str, int]:
        """The size that each value has in practice. A sum is taken to be as large as its terms."""
        bits = dict.fromkeys(self.types, 0)
        pending = [step for step in self.steps if step.target]
        for step in pending:
            kind = self.type(step.target)
            limit = 1 if kind == types.boolean else WORD
            limit = kind.bitwidth if isinstance(kind, types.Integer) else limit
            if (size := min(self._size(step, bits), limit)) > bits[step.target]:
                bits[step.target] = size
                pending += (user for user in self.users.get(step.target, ()) if user.target)
        return bits

    def _size(self, step: Step, bits: dict[str, int]) -> int:
        action, sizes = step.action, [bits[name] for name in step.sources]
        if (value := self.constant(step.target)) is not None:
            return value.bit_length()
        if action in _POSITIONS:
            return POSITION
        if action in _COUNTS or action in ("x", "y", "z"):
            return POSITION // 2
        if action in _PASSING or action in _JOINING or isinstance(action, types.Integer):
            return max(sizes, default=WORD)
        if action == "item" and isinstance(self.types[step.sources[0]], types.BaseTuple):
            return sizes[0]
        if len(sizes) != 2:
            return WORD
        amount = self.constant(step.sources[1])
        if action is operator.and_:
            return min(WORD if self.is_complement(name) else bits[name] for name in step.sources)
        return {
            operator.mul: sum(sizes),
            operator.floordiv: sizes[0],
            operator.mod: sizes[1],
            operator.rshift: sizes[0] - (amount or 0),
            operator.lshift: WORD if amount is None else sizes[0] + amount,
        }.get(action, WORD)

    def _step(self, statement: Any) -> Step:
        if isinstance(statement, ir.setitem_types + ir.staticsetitem_types):
            return Step(statement, "", "store", (statement.value.name,))
        if isinstance(statement, ir.print_types):
            return Step(statement, "", print, tuple(each.name for each in statement.args))
        if not isinstance(statement, ir.assign_types):
            return Step(statement, "", None, ())
        target, value = statement.target.name, statement.value
        if isinstance(value, ir.var_types):
            return Step(statement, target, "copy", (value.name,))
        if not isinstance(value, ir.expr_types):
            number: Any = getattr(value, "value", None)
            if isinstance(self.types[target], types.Integer) and hasattr(number, "__index__"):
                self.constants[target] = operator.index(number)
            return Step(statement, target, None, ())
        action, sources = self._operation(value)
        return Step(statement, target, action, tuple(each.name for each in sources))

    def _operation(self, value: Any) -> tuple[Any, list[Any]]:
        if value.op in ("binop", "inplace_binop"):
            return value.fn if value.op == "binop" else value.immutable_fn, [value.lhs, value.rhs]
        if value.op == "unary":
            return value.fn, [value.value]
        if value.op == "getattr":
            return value.attr, [value.value]
        if value.op in ("getitem", "static_getitem"):
            return "item", [value.value]
        if value.op != "call":
            return value.op, value.list_vars()
        callee = self.types[value.func.name]
        if isinstance(callee, types.NumberClass):
            return callee.instance_type, value.args
        is_own = isinstance(callee, types.Dispatcher)
        return "function" if is_own else getattr(callee, "typing_key", None), value.args
