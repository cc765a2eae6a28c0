"""The address of an element, computed by the markers `wrap` and `offset`."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.np import arrayobj

from .calls import I8, I64, mark


def install() -> None:
    """Numba's own arithmetic would not show the optimiser which values are indices."""
    arrayobj.fix_integer_index = _position
    cgutils.get_item_pointer2 = _element_address


def _position(context: Any, builder: ir.IRBuilder, kind: Any, index: Any, extent: Any) -> ir.Value:
    if not kind.signed:
        return context.cast(builder, index, kind, types.uintp)
    return mark(builder, "wrap", I64, [context.cast(builder, index, kind, types.intp), extent])


def _element_address(
    context: Any,
    builder: ir.IRBuilder,
    data: ir.Value,
    shape: Sequence[ir.Value],
    strides: Sequence[ir.Value],
    layout: str,
    inds: Sequence[ir.Value],
    wraparound: bool = False,
    boundscheck: bool = False,
) -> ir.Value:
    """Numba's `get_item_pointer2`. Axes past the last index are taken at 0."""
    assert not (boundscheck and context.enable_boundscheck), "CUDA kernels have no bounds checks"
    indices = [builder.sext(index, I64) for index in inds][: len(shape)]
    if wraparound:
        indices = [mark(builder, "wrap", I64, pair) for pair in zip(indices, shape, strict=False)]
    if not indices:
        return data
    if layout in "CF":
        return builder.gep(data, [_offset(builder, indices, _steps(builder, shape, layout))])
    # Numba goes through an integer here, after which NVVM knows nothing about the pointer.
    start = builder.bitcast(data, I8.as_pointer(data.type.addrspace))
    return builder.bitcast(builder.gep(start, [_offset(builder, indices, strides)]), data.type)


def _steps(builder: ir.IRBuilder, shape: Sequence[ir.Value], layout: str) -> list[ir.Value | None]:
    """The strides of a contiguous array, in elements. None stands for 1."""
    order = -1 if layout == "C" else 1
    steps: list[ir.Value | None] = [None]
    for extent in list(shape)[::order][:-1]:
        steps.append(_offset(builder, [extent], steps[-1:]))
    return steps[::order]


def _offset(
    builder: ir.IRBuilder, indices: Sequence[ir.Value], steps: Sequence[ir.Value | None]
) -> ir.Value:
    terms = list(zip(indices, steps, strict=False))
    offset = next((index for index, step in terms if step is None), I64(0))
    for index, step in terms:
        if step is not None:
            offset = mark(builder, "offset", I64, [index, step, offset])
    return offset
