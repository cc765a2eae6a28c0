"""Loops over a `range` or an array that NVVM can recognise, and so unroll.

Numba heads a loop with "if there is a next value, take it", and then asks again whether there was
one. Those two branches hide the induction variable. Here one test comes first, and the rest of the
header is lowered on either side of it.
"""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.cuda import types
from numba.cuda.core import ir as numba_ir
from numba.cuda.core import ir_utils
from numba.cuda.core.imputils import RefType, call_iternext, iternext_impl
from numba.cuda.lowering import CUDALower
from numba.cuda.np import arrayobj

from .calls import I64
from .counter import Counter

RANGES = (types.range_state32_type, types.range_state64_type, types.unsigned_range_state64_type)


def install(context: Any) -> None:
    """Replace lowerings in `context`: of two for the same types, Numba takes the later."""

    def wrap(function: Any, formal: tuple[Any, ...], ours: Any) -> None:
        numbas = dict(context._defns[function].versions)[formal]
        context.insert_func_defn([(partial(ours, numbas), function, formal)])

    def replace_next(kind: Any, reference: Any, ours: Any) -> None:
        context.insert_func_defn([(iternext_impl(reference)(ours), "iternext", (kind,))])

    for kind in RANGES:
        wrap("getiter", (kind,), _start_range)
        replace_next(kind.iterator_type, RefType.BORROWED, _next_in_range)
    wrap("getiter", (types.Buffer,), _start_array)
    replace_next(types.ArrayIterator, RefType.BORROWED, _next_in_array)
    wrap(enumerate, (types.IterableType,), _start_enumerate)
    wrap(enumerate, (types.IterableType, types.Integer), _start_enumerate)
    replace_next(types.EnumerateType, RefType.NEW, _next_in_enumerate)

    lower_block = CUDALower.lower_block
    CUDALower.lower_block = lambda self, block: _lower_block(lower_block, self, block)


def _lower_block(numbas: Any, lower: Any, block: Any) -> None:
    position = _loop_step(block)
    name = block.body[position].value.value.name if position is not None else None
    if position is None or not _is_counted(lower.typeof(name)) or _may_repeat(lower, name):
        numbas(lower, block)
        return

    builder, branch = lower.builder, block.terminator

    def lower_part(statements: list[Any], running: bool | None) -> None:
        part = numba_ir.Block(block.scope, block.loc)
        part.body = statements
        builder.counters_running = running  # what `Counter.running` may take for granted
        numbas(lower, part)
        builder.counters_running = None

    lower_part(block.body[:position], None)
    lower.debuginfo.mark_location(builder, block.body[position].loc.line)
    counters = list(_counters(lower.context, builder, lower.typeof(name), lower.loadvar(name)))
    running, exhausted = map(builder.append_basic_block, ("running", "exhausted"))
    builder.cbranch(reduce(builder.and_, (each.running() for each in counters)), running, exhausted)
    rest = block.body[position:-1]
    builder.position_at_end(running)
    lower_part([*rest, numba_ir.Jump(branch.truebr, branch.loc)], True)
    # A zip takes from its first iterators even if a later one is exhausted, so it must ask again.
    builder.position_at_end(exhausted)
    lower_part([*rest, numba_ir.Jump(branch.falsebr, branch.loc)], None if counters[1:] else False)


def _loop_step(block: Any) -> int | None:
    """Where the `iternext` is, in a block that ends by branching on its success."""
    if not isinstance(block.terminator, numba_ir.branch_types):
        return None
    name = block.terminator.cond.name
    for operation in ("pair_second", "iternext"):
        statement = block.find_variable_assignment(name)
        if statement is None or getattr(statement.value, "op", None) != operation:
            return None
        name = statement.value.value.name
    return next(n for n, each in enumerate(block.body) if each is statement)


def _is_counted(kind: Any) -> bool:
    """Whether the iterator has a next value exactly when all of its counters run."""
    if isinstance(kind, types.ZipType):
        return bool(kind.source_types) and all(map(_is_counted, kind.source_types))
    if isinstance(kind, types.EnumerateType):
        return _is_counted(kind.source_type)
    return isinstance(kind, types.RangeIteratorType | types.ArrayIterator)


def _may_repeat(lower: Any, name: Any) -> bool:
    """Whether one step may take twice from an iterator, as in `zip(items, items)`."""
    kind = lower.typeof(name)
    while isinstance(kind, types.EnumerateType):
        kind = kind.source_type
    pending, seen = [name] if isinstance(kind, types.ZipType) else [], set()
    while pending:
        name = pending.pop()
        if not isinstance(lower.typeof(name), types.IteratorType):
            continue  # a range or an array gives a new iterator each time
        origin = ir_utils.guard(ir_utils.get_definition, lower.func_ir, name)
        if id(origin) in seen or not _makes_iterator(lower, origin):
            return True
        seen.add(id(origin))
        pending += (variable.name for variable in origin.list_vars())
    return False


def _makes_iterator(lower: Any, value: Any) -> bool:
    """Whether `value` is an iterator that takes from its operands and from nothing else."""
    operation = getattr(value, "op", None)
    if operation != "call":
        return operation == "getiter"
    callee = getattr(lower.typeof(value.func.name), "typing_key", None)
    if value.vararg and any(
        isinstance(kind, types.IteratorType) for kind in lower.typeof(value.vararg.name)
    ):
        return False
    return callee in (zip, enumerate, iter)


def _counters(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> Iterator[Counter]:
    iterator = context.make_helper(builder, kind, value)
    if isinstance(kind, types.ZipType):
        for source_kind, source in zip(kind.source_types, iterator, strict=True):
            yield from _counters(context, builder, source_kind, source)
    elif isinstance(kind, types.EnumerateType):
        yield from _counters(context, builder, kind.source_type, iterator.iter)
        yield Counter(builder, iterator.count)
    else:
        is_array = isinstance(kind, types.ArrayIterator)
        yield Counter(builder, iterator.index if is_array else iterator.iter)


def _start_range(numbas: Any, context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
    iterator = context.make_helper(builder, sig.return_type, numbas(context, builder, sig, args))
    start, count = builder.load(iterator.iter), builder.load(iterator.count)
    counter = Counter.create(builder, start, iterator.stop, iterator.step, count)
    iterator.iter, iterator.count = counter.index, counter.place("left")
    return iterator._getvalue()


def _start_array(numbas: Any, context: Any, builder: ir.IRBuilder, sig: Any, args: Any) -> ir.Value:
    iterator = context.make_helper(builder, sig.return_type, numbas(context, builder, sig, args))
    length = builder.extract_value(
        context.make_array(sig.args[0])(context, builder, args[0]).shape, 0
    )
    iterator.index = Counter.create(builder, I64(0), length, I64(1), length).index
    return iterator._getvalue()


def _start_enumerate(
    numbas: Any, context: Any, builder: ir.IRBuilder, sig: Any, args: Any
) -> ir.Value:
    iterator = context.make_helper(builder, sig.return_type, numbas(context, builder, sig, args))
    source, start, length = (
        sig.return_type.source_type,
        builder.load(iterator.count),
        I64(2**63 - 1),
    )
    if _is_counted(source):
        length = builder.sext(next(_counters(context, builder, source, iterator.iter))["left"], I64)
    iterator.count = Counter.create(
        builder, start, builder.add(start, length), I64(1), length
    ).index
    return iterator._getvalue()


def _next_in_range(context: Any, builder: ir.IRBuilder, sig: Any, args: Any, result: Any) -> None:
    (counter,) = _counters(context, builder, sig.args[0], args[0])
    result.set_valid(counter.running())
    with builder.if_then(result.is_valid()):
        result.yield_(counter.take())


def _next_in_array(context: Any, builder: ir.IRBuilder, sig: Any, args: Any, result: Any) -> None:
    (kind,), (value,) = sig.args, args
    (counter,) = _counters(context, builder, kind, value)
    array = context.make_helper(builder, kind, value).array
    result.set_valid(counter.running())
    with builder.if_then(result.is_valid()):
        array = context.make_array(kind.array_type)(context, builder, array)
        item = arrayobj._getitem_array_generic(
            context,
            builder,
            kind.yield_type,
            kind.array_type,
            array,
            [types.uintp],
            [counter.take()],
        )
        result.yield_(item)


def _next_in_enumerate(
    context: Any, builder: ir.IRBuilder, sig: Any, args: Any, result: Any
) -> None:
    (kind,), (value,) = sig.args, args
    iterator = context.make_helper(builder, kind, value)
    source = call_iternext(context, builder, kind.source_type, iterator.iter)
    result.set_valid(source.is_valid())
    with builder.if_then(source.is_valid()):
        pair = [Counter(builder, iterator.count).take(), source.yielded_value()]
        result.yield_(context.make_tuple(builder, kind.yield_type, pair))
