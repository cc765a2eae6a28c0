"""Follow where each array and record of a function lies, and refuse what cannot work.

A local array ends with its function, and there is one for each line that makes it, however often
that runs. A captured array cannot be changed. Numba checks neither, but for refusing to return any
array that is not an argument. With these checks a function may return views and shared arrays.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from numba import cuda
from numba.cuda import types
from numba.cuda.core import analysis, errors, ir
from numba.cuda.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.cuda.core.typed_passes import BaseTypeInference
from numba.cuda.lowering import Lower

from .refusals import refusal
from .statements import NAMED, SETS_ITEM, called, is_atomic, variables

_NO_VIEWS = "Only accept returning of array passed into the function"
_POINTERS = types.Buffer, types.Record, types.CPointer, types.ArrayCTypes, types.RawPointer


class Origin(NamedTuple):
    kind: str  # "argument", "local" or "captured"
    which: Any  # the argument's position, or the variable that is made


@dataclass(frozen=True)
class Summary:
    """What callers need to know of a function."""

    returned: set[Origin]
    written: set[Origin]


_summaries: dict[tuple[Any, ...], Summary] = {}


def install() -> None:
    infer, start = BaseTypeInference.run_pass, Lower.pre_lower

    def infer_with_views(stage: Any, state: Any) -> bool:
        try:
            infer(stage, state)
        except errors.NumbaTypeError as error:
            if _NO_VIEWS not in str(error):  # which is checked when all else is done
                raise
        return True

    def check_and_start(lower: Any) -> None:
        key = lower.func_ir.func_id.func, *lower.fndesc.argtypes
        _summaries[key] = _Function(lower).checked()
        start(lower)

    BaseTypeInference.run_pass = infer_with_views
    Lower.pre_lower = check_and_start


def _points(kind: Any) -> bool:
    """Whether a value of this type can hold an address."""
    if isinstance(kind, types.BaseTuple):
        return any(map(_points, kind))
    if isinstance(kind, types.Optional):
        return _points(kind.type)
    if isinstance(kind, types.BoundFunction):
        return _points(kind.this)
    if isinstance(kind, types.Pair):
        return _points(kind.first_type)
    return isinstance(kind, (*_POINTERS, types.IteratorType))


class _Function:
    def __init__(self, lower: Any) -> None:
        self.blocks = lower.func_ir.blocks
        self.types, self.signatures = lower.fndesc.typemap, lower.fndesc.calltypes
        self.allocates = lower.context.enable_nrt
        self.statements = [each for block in self.blocks.values() for each in block.body]
        self.origins: dict[str, set[Origin]] = defaultdict(set)
        self.made: dict[Origin, Any] = {}
        holders = [
            each
            for each in self.statements
            if isinstance(each, ir.assign_types) and _points(self.types[each.target.name])
        ]
        changed = True
        while changed:
            changed = False
            for each in holders:
                new = self._sources(each) - self.origins[each.target.name]
                self.origins[each.target.name] |= new
                changed |= bool(new)

    def checked(self) -> Summary:
        summary = Summary(set(), set())
        for each in self.statements:
            if isinstance(each, ir.return_types):
                summary.returned.update(self.origins[each.value.name])
                if any(origin.kind == "local" for origin in summary.returned):
                    raise refusal(
                        "this returns part of a local array, whose memory ends with the function. "
                        "Make the array in the caller and pass it in, or return a tuple of values.",
                        each.loc,
                    )
            for name in self._written(each):
                summary.written.update(self.origins[name])
                if {origin.kind for origin in self.origins[name]} == {"captured"}:
                    raise refusal(
                        "this changes a captured array or record, which is a constant of the "
                        "kernel. Pass it as an argument, or copy it into a cuda.local.array.",
                        each.loc,
                    )
        if self.made:
            self._check_loops()
        return summary

    def _sources(self, statement: Any) -> set[Origin]:
        value = statement.value
        if isinstance(value, ir.arg_types):
            return {Origin("argument", value.index)}
        if isinstance(value, NAMED):
            on_device = hasattr(value.value, "__cuda_array_interface__")
            return set() if on_device else {Origin("captured", None)}
        if isinstance(value, ir.var_types):
            return self.origins[value.name]
        operation = getattr(value, "op", None)
        if called(value, self.types) is cuda.local.array:
            origin = Origin("local", statement.target.name)
            self.made[origin] = statement
            return {origin}
        if summary := self._summary(value):
            kept = {origin for origin in summary.returned if origin.kind != "argument"}
            return kept.union(*(self.origins[n] for n in self._passed(value, summary.returned)))
        if self.allocates and operation in ("call", "binop", "unary", "arrayexpr"):
            return set()  # it may be a new array
        if operation in ("getitem", "static_getitem"):
            return self.origins[value.value.name]
        return set().union(*(self.origins[each.name] for each in variables(value)))

    def _written(self, statement: Any) -> Iterator[str]:
        if isinstance(statement, SETS_ITEM + ir.setattr_types):
            yield statement.target.name
        elif isinstance(statement, ir.assign_types):
            if is_atomic(called(statement.value, self.types)) and statement.value.args:
                yield statement.value.args[0].name
            elif summary := self._summary(statement.value):
                tuples = types.BaseTuple  # of which it may write another member
                passed = self._passed(statement.value, summary.written)
                yield from (name for name in passed if not isinstance(self.types[name], tuples))

    def _summary(self, value: Any) -> Summary | None:
        kind = self.types[value.func.name] if getattr(value, "op", None) == "call" else None
        if not isinstance(kind, types.Dispatcher) or value.vararg:
            return None
        return _summaries.get((kind.dispatcher.py_func, *self.signatures[value].args))

    def _passed(self, call: Any, origins: set[Origin]) -> Iterator[str]:
        """The variables that a call gives for these arguments of its callee."""
        names = list(self.signatures[call].pysig.parameters)
        given = [*enumerate(call.args), *((names.index(key), each) for key, each in call.kws)]
        for position, variable in given:
            if Origin("argument", min(position, len(names) - 1)) in origins:
                yield variable.name

    def _check_loops(self) -> None:
        """No variable may still hold a local array when its line runs again."""
        graph, uses = compute_cfg_from_blocks(self.blocks), compute_use_defs(self.blocks)
        needed = analysis.compute_live_map(graph, self.blocks, uses.usemap, uses.defmap)
        for label, block in self.blocks.items():
            live = set().union(*(needed[each] for each, _ in graph.successors(label)))
            for statement in reversed(block.body):
                read = statement
                if isinstance(statement, ir.assign_types):
                    read, origin = statement.value, Origin("local", statement.target.name)
                    live.discard(statement.target.name)
                    if origin in self.made and any(origin in self.origins[name] for name in live):
                        raise refusal(
                            "each round of the loop gets the same memory here, but the array of "
                            "an earlier round is still in use. Make two arrays before the loop, "
                            "and copy with old[:] = new.",
                            statement.loc,
                        )
                if not isinstance(statement, ir.del_types):
                    live |= {each.name for each in variables(read)}
