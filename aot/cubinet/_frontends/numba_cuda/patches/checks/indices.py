"""Mark each index with the shape that it must fit, and the making of shared and local arrays."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, cudaimpl, types
from numba.cuda.core import ir
from numba.cuda.cudadrv import nvvm
from numba.cuda.lowering import Lower
from numba.cuda.np import arrayobj
from numba.cuda.np.numpy_support import is_nonelike

from ....._model import checks
from ....._support.patches import replaced
from ..language.statements import SETS_ITEM
from .frames import I64, Frames

Axis = tuple[str, Any, Any]  # a letter of `checks.INDEX`, the index and the extent


@contextmanager
def marking(frames: Frames) -> Iterator[None]:
    basic, element = arrayobj.basic_indexing, cgutils.get_item_pointer2
    fix, make, lower_statement = (
        arrayobj.fix_integer_index,
        cudaimpl._generic_array,
        Lower.lower_inst,
    )

    def mark(builder: Any, data: Any, axes: Sequence[Axis]) -> None:
        if (kinds := "".join(axis[0] for axis in axes)).strip("x"):
            numbers = (number for axis in axes for number in axis[1:])
            frames.mark(builder, checks.INDEX + kinds, _as_test(builder, data), *numbers)

    def subscript(
        context: Any, builder: Any, kind: Any, array: Any, kinds: Any, values: Any, **others: Any
    ) -> Any:
        """`a[i, j]` and views, before negative indices wrap."""
        shape = cgutils.unpack_tuple(builder, array.shape, kind.ndim)
        mark(builder, array.data, _axes(context, builder, shape, kinds, values))
        with replaced(arrayobj, "fix_integer_index", fix):
            return basic(context, builder, kind, array, kinds, values, **others)

    def one_axis(context: Any, builder: Any, kind: Any, index: Any, extent: Any) -> Any:
        """Indexing by an array, and assignment to a slice."""
        mark(builder, None, _axes(context, builder, [extent], [kind], [index]))
        return fix(context, builder, kind, index, extent)

    def address(
        context: Any, builder: Any, data: Any, shape: Any, strides: Any, layout: str, inds: Any,
        wraparound: bool = False, boundscheck: bool = False,
    ) -> Any:  # fmt: skip
        """Atomics and cache hints. Numba's other callers have made their indices themselves."""
        if wraparound:
            wide = [builder.sext(index, I64) for index in inds]
            mark(builder, data, [("s", *pair) for pair in zip(wide, shape, strict=False)])
        return element(
            context, builder, data, shape, strides, layout, inds, wraparound, boundscheck
        )

    def array(context: Any, builder: Any, **given: Any) -> Any:
        made, shape = make(context, builder, **given), list(given["shape"])
        itemsize = context.get_abi_sizeof(context.get_data_type(given["dtype"]))
        data = context.make_array(types.Array(given["dtype"], len(shape), "C"))(
            context, builder, made
        ).data
        name = checks.LOCAL if given["addrspace"] == nvvm.ADDRSPACE_LOCAL else checks.SHARED
        size = I64(max(math.prod(shape), 0) * itemsize)
        frames.mark(builder, name, _as_test(builder, data), size, shape=shape, itemsize=itemsize)
        return made

    def statement(lower: Any, given: Any) -> None:
        """`a.flat[i]`, where Numba does not wrap a negative index."""
        holder, index = _subscripted(given)
        if holder and isinstance(kind := lower.typeof(holder.name), types.NumpyFlatType):
            context, builder = lower.context, lower.builder
            flat = arrayobj.make_array_flat_cls(kind)(context, builder, lower.loadvar(holder.name))
            whole = context.make_array(kind.array_type)(context, builder, flat.array)
            value = context.cast(
                builder, lower.loadvar(index.name), lower.typeof(index.name), types.intp
            )
            mark(builder, whole.data, [("u", value, whole.nitems)])
        lower_statement(lower, given)

    with (
        replaced(arrayobj, "basic_indexing", subscript),
        replaced(arrayobj, "fix_integer_index", one_axis),
        replaced(cgutils, "get_item_pointer2", address),
        replaced(cudaimpl, "_generic_array", array),
        replaced(Lower, "lower_inst", statement),
    ):
        yield


def _subscripted(statement: Any) -> tuple[Any, Any]:
    """The variables `a` and `i` of a statement with `a[i]`, or else two None."""
    item: Any = statement if isinstance(statement, SETS_ITEM) else getattr(statement, "value", None)
    if item is statement or getattr(item, "op", None) in ("getitem", "static_getitem"):
        index = item.index if isinstance(item.index, ir.var_types) else item.index_var
        if isinstance(index, ir.var_types):
            return item.target if item is statement else item.value, index
    return None, None


def _axes(context: Any, builder: Any, shape: Any, kinds: Any, values: Any) -> list[Axis]:
    given = [pair for pair in zip(kinds, values, strict=True) if not is_nonelike(pair[0])]
    indices: list[tuple[str, Any]] = []
    for kind, value in given:
        if isinstance(kind, types.Integer):
            wide = context.cast(builder, value, kind, types.intp if kind.signed else types.uintp)
            indices.append(("s" if kind.signed else "u", wide))
        else:
            indices += [("x", I64(0))] * (
                len(shape) - len(given) + 1 if kind is types.ellipsis else 1
            )
    indices += [("x", I64(0))] * (len(shape) - len(indices))
    return [(*index, extent) for index, extent in zip(indices, shape, strict=False)]


def _as_test(builder: Any, data: Any) -> Any:
    if data is None:
        return llvm.IntType(1)(0)
    return builder.icmp_unsigned("==", data, data.type(None))
