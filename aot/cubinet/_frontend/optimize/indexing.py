"""The address of an element: negative indices only where they can occur, and 32-bit offsets.

An element lies inside its array. So when every array is small, its offset fits 32 bits whatever
the index was computed from, and that needs no proof.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.np import arrayobj

from .code import Code, Edits, Instruction, copy
from .markers import I8, I64, mark
from .narrowing import compute
from .prover import Proofs, Question, Value

_WRAP = [
    "{t} = icmp slt {T} {0}, 0",
    "{u} = add {T} {0}, {1}",
    "{int} = select i1 {t}, {T} {u}, {T} {0}",
]
_OFFSET = ["{t} = mul nsw {T} {0}, {1}", "{int} = add nsw {T} {t}, {2}"]


def _meaning(name: str, arity: int, steps: list[str]) -> str:
    operands = [f"%operand{number}" for number in range(arity)]
    body = (
        "\n".join(steps).replace(" nsw", "").format(*operands, T="i64", t="%t", u="%u", int="%int")
    )
    parameters = ", ".join(f"i64 {name}" for name in operands)
    return f'define i64 @"cubinet:{name}"({parameters}) {{\n{body}\nret i64 %int\n}}\n'


MEANINGS = _meaning("wrap", 2, _WRAP) + _meaning("offset", 3, _OFFSET)


def install() -> None:
    arrayobj.fix_integer_index = _position
    cgutils.get_item_pointer2 = _element_address


def questions(code: Code) -> Iterator[Question]:
    return ((call, index) for call, (index, _) in code.markers("wrap"))


def expand(code: Code, proofs: Proofs, edits: Edits, wide: set[Value], *, small: bool) -> None:
    def replace(call: Instruction, steps: list[str], operands: list[str]) -> None:
        narrow = small and (call.function, call.result) not in wide
        edits.instructions[call] = compute(call, steps, operands, narrow=narrow)

    for call, (index, extent) in code.markers("wrap"):
        if proofs.non_negative(call, index):
            edits.instructions[call] = [copy(call.result, "i64", index)]
        else:
            replace(call, _WRAP, [index, extent])
    for call, operands in code.markers("offset"):
        replace(call, _OFFSET, operands)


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
