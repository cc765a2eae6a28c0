"""Fill an array from others, with NumPy's result even where they overlap, and with no copy.

This serves `out[...] = array`, `out += array` and a ufunc with `out`. Numba allocates for the
first, and for the others neither looks for an overlap nor compares the shapes.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numba.cuda import cgutils, types
from numba.cuda.core import ir as numba_ir
from numba.cuda.extending import intrinsic
from numba.cuda.lowering import Lower
from numba.cuda.np import arrayobj, npyimpl
from numba.cuda.typing import signature

from .statements import SETS_ITEM
from .write_order import I64, Writer


@dataclass(frozen=True)
class _View:
    """An array within the function that is being lowered."""

    context: Any
    builder: Any
    kind: Any
    data: Any
    shape: list[Any]
    strides: list[Any]

    @classmethod
    def of(cls, context: Any, builder: Any, kind: Any, value: Any) -> "_View":
        array = context.make_array(kind)(context, builder, value)
        shape, strides = (cgutils.unpack_tuple(builder, v) for v in (array.shape, array.strides))
        return cls(context, builder, kind, array.data, shape, strides)

    @property
    def itemsize(self) -> Any:
        return I64(arrayobj.get_itemsize(self.context, self.kind))

    def spread_over(self, shape: list[Any]) -> "_View":
        context, builder = self.context, self.builder
        own = arrayobj._bc_adjust_dimension(context, builder, self.shape, self.strides, shape)
        extents, strides = arrayobj._bc_adjust_shape_strides(context, builder, *own, shape)
        differs = [builder.icmp_signed("!=", *pair) for pair in zip(extents, shape, strict=True)]
        _raise_if(self, differs, "the arrays have shapes that do not broadcast")
        return _View(context, builder, self.kind, self.data, shape, strides)

    def address(self, indices: Sequence[Any]) -> Any:
        if not self.shape:
            return self.data
        return cgutils.get_item_pointer2(
            self.context, self.builder, self.data, self.shape, self.strides, "A", indices
        )

    def bounds(self) -> Any:
        """The offsets of its first byte and of the one past its last."""
        builder, low, high = self.builder, I64(0), self.itemsize
        for extent, stride in zip(self.shape, self.strides, strict=True):
            span = builder.mul(builder.sub(extent, I64(1)), stride)
            below = builder.select(builder.icmp_signed("<", span, I64(0)), span, I64(0))
            low, high = builder.add(low, below), builder.add(high, builder.sub(span, below))
        return low, high


def install() -> None:
    set_slice, apply_ufunc = arrayobj.fancy_setslice, npyimpl.numpy_ufunc_kernel

    def assign(context: Any, builder: Any, sig: Any, args: Any, kinds: Any, indices: Any) -> Any:
        kind, _, source = sig.args
        by_array = any(isinstance(each, types.Array) for each in kinds)
        if context.enable_nrt or by_array or not isinstance(source, types.Array):
            return set_slice(context, builder, sig, args, kinds, indices)
        whole = context.make_array(kind)(context, builder, args[0])
        part = arrayobj.basic_indexing(context, builder, kind, whole, kinds, indices, False)
        _copy(_View(context, builder, kind, *part), _View.of(context, builder, source, args[2]))
        return context.get_dummy_value()

    def apply(context: Any, builder: Any, sig: Any, args: Any, ufunc: Any, kernel: Any) -> Any:
        *kinds, result = sig.args
        optional = any(isinstance(each, types.Optional) for each in kinds)
        if ufunc.nout > 1 or len(kinds) != ufunc.nin or optional or context.enable_nrt:
            return apply_ufunc(context, builder, sig, args, ufunc, kernel)
        items = [each.dtype if isinstance(each, types.Array) else each for each in kinds]
        operation = kernel(context, builder, signature(result.dtype, *items))
        operands = [
            _View.of(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(sig.args, args, strict=True)
        ]
        out = operands.pop()
        inputs = [out if v is args[-1] else each for v, each in zip(args, operands, strict=False)]
        _fill(out, inputs, operation.generate)
        return args[-1]

    def lower(lowerer: Any, statement: Any) -> None:
        if not _is_write_back(lowerer, statement) and not _set_field(lowerer, statement):
            lower_statement(lowerer, statement)

    arrayobj.fancy_setslice, npyimpl.numpy_ufunc_kernel = assign, apply
    lower_statement, Lower.lower_inst = Lower.lower_inst, lower


def _is_write_back(lowerer: Any, statement: Any) -> bool:
    """Whether it ends `a[i] += b` for a view, which has been changed in place already."""
    if not isinstance(statement, SETS_ITEM):
        return False
    if lowerer.context.enable_nrt or not isinstance(
        lowerer.typeof(statement.value.name), types.Array
    ):
        return False

    def definition(variable: Any, *operations: str) -> Any:
        found = lowerer.func_ir._definitions[variable.name]
        return found[0] if len(found) == 1 and getattr(found[0], "op", "") in operations else None

    changed = statement.value.is_temp and definition(statement.value, "inplace_binop")
    view = changed and changed.lhs.is_temp and definition(changed.lhs, "getitem", "static_getitem")
    return bool(view) and view.value.name == statement.target.name


def _set_field(lowerer: Any, statement: Any) -> bool:
    """For `record.field = array` Numba copies bytes, whatever the array's strides and type."""
    by_index = isinstance(statement, numba_ir.staticsetitem_types)
    if not by_index and not isinstance(statement, numba_ir.setattr_types):
        return False
    record, source = map(lowerer.typeof, (statement.target.name, statement.value.name))
    if not isinstance(record, types.Record) or not isinstance(source, types.Array):
        return False
    name = statement.index if by_index else statement.attr
    name = name if isinstance(name, str) else list(record.fields)[name]
    kind = record.typeof(name)
    if not isinstance(kind, types.NestedArray) or (source == kind and kind.aligned):
        return False
    context, builder, target = lowerer.context, lowerer.builder, statement.target.name
    field = arrayobj.record_getattr(context, builder, record, lowerer.loadvar(target), name)
    view = functools.partial(_View.of, context, builder)
    _copy(view(kind, field), view(source, lowerer.loadvar(statement.value.name)))
    return True


def _copy(out: _View, source: _View) -> None:
    def convert(value: Any) -> Any:
        return out.context.cast(out.builder, value, source.kind.dtype, out.kind.dtype)

    _fill(out, [source], convert)


def _fill(out: _View, inputs: Sequence[Any], operation: Callable[..., Any]) -> None:
    """`inputs` are arrays, and values that serve for every item."""
    context, builder = out.context, out.builder
    arrays = [each.spread_over(out.shape) if isinstance(each, _View) else each for each in inputs]

    def compute(indices: Sequence[Any]) -> Any:
        return operation(*(
            arrayobj.load_item(context, builder, each.kind, each.address(indices))
            if isinstance(each, _View)
            else each
            for each in arrays
        ))  # fmt: skip

    def store(indices: Sequence[Any], value: Any) -> None:
        arrayobj.store_item(context, builder, out.kind, value, out.address(indices))

    def fail_if(tangled: Any) -> None:
        _raise_if(out, [tangled], "two inputs overlap the output on either side")

    def in_turn() -> None:
        with cgutils.loop_nest(builder, out.shape, I64) as indices:
            store(indices, compute(indices))

    others = [each for each in arrays if isinstance(each, _View) and each.data is not out.data]
    if not others or not out.shape:
        return in_turn()
    risks = [_may_clash(out, each) for each in others]
    with builder.if_else(functools.reduce(builder.or_, risks), likely=False) as (clash, apart):
        with clash:
            placed = [[_distance(out, each), *each.strides] for each in others]
            layout = out.shape, out.strides, out.itemsize
            Writer(builder, *layout, placed, compute, store).write(fail_if)
        with apart:
            in_turn()
    return None


def _distance(out: _View, other: _View) -> Any:
    """In this form, `_ir.writes` knows the result for no address."""
    return out.builder.sub(*(out.builder.ptrtoint(each.data, I64) for each in (other, out)))


@intrinsic  # type: ignore[untyped-decorator]
def may_share(_typing: Any, first: Any, second: Any) -> Any:
    """For a kernel: whether the ranges of two arrays' addresses meet."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _meet(
            *(_View.of(context, builder, *each) for each in zip(sig.args, args, strict=True))
        )

    return types.boolean(first, second), lower


def _meet(out: _View, other: _View) -> Any:
    builder, distance = out.builder, _distance(out, other)
    (low, high), (first, last) = out.bounds(), other.bounds()
    return builder.and_(
        builder.icmp_signed("<", builder.add(distance, first), high),
        builder.icmp_signed(">", builder.add(distance, last), low),
    )


def _may_clash(out: _View, other: _View) -> Any:
    """Whether they may share bytes, and are not the very same items."""
    builder = out.builder
    pairs = [(_distance(out, other), I64(0)), *zip(out.strides, other.strides, strict=True)]
    differs = functools.reduce(builder.or_, (builder.icmp_signed("!=", *pair) for pair in pairs))
    return builder.and_(_meet(out, other), differs)


def _raise_if(view: _View, conditions: list[Any], message: str) -> None:
    builder = view.builder
    with cgutils.if_unlikely(builder, functools.reduce(builder.or_, conditions, cgutils.false_bit)):
        view.context.fndesc.call_conv.return_user_exc(builder, ValueError, (message,))
