"""Write the kernels that apply an author's function to whole arrays.

All kernels of one ufunc take the same arguments, so that they are signatures of one entry:

    p0, p1, ...  a pointer for each input and output, which takes an array of any rank and strides
    v0, v1, ...  a scalar for each input, which counts where the pointer is null
    geometry     integers, which the run time's `ufuncs/geometry.py` works out

A kernel has `none` for those that it does not need. Strides count bytes.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numba import cuda
from numba.cuda import types

from . import type_descriptions, ufunc_memory

BLOCK = 256
RANK = 6  # of one strided launch, after neighbouring axes have been merged
_WIDEST_ACCESS = 16
_MOST_LANES = 8  # the function is compiled in once for each
_WARP = 32
_NAMES = {
    "cuda": cuda,
    **{name: getattr(types, name) for name in ("int64", "uint8", "uint16", "uint32", "uint64")},
    **{
        name: getattr(ufunc_memory, name)
        for name in (
            *("array_at", "load", "load_lanes", "low_bits", "or_address_of", "relabel"),
            *("shifted", "store", "store_lanes"),
        )
    },
}


@dataclass(frozen=True)
class Generated:
    dispatcher: Any
    arguments: tuple[Any, ...]


def item_of(kind: Any) -> Any:
    """The elements of the arrays that are given for an argument or a result of this type."""
    return kind.dtype if isinstance(kind, types.Array | types.EnumMember) else kind


def lanes_of(kinds: Sequence[Any]) -> int:
    """How many elements of each operand fit one access."""
    return min(_MOST_LANES, _WIDEST_ACCESS // max(map(_size, kinds)))


def contiguous(core: Any, kinds: Sequence[Any]) -> Generated:
    """For arrays of one shape with no gaps. `geometry` is the number of elements.

    A thread takes `lanes` neighbours in one access. The last block, and every block of a
    misaligned array, goes through the same elements one at a time.
    """
    lanes, sizes, last = lanes_of(kinds), [*map(_size, kinds)], len(kinds) - 1
    inputs, tile = range(last), BLOCK * lanes
    misaligned = " | ".join(f"low_bits(p{k}, {size * lanes})" for k, size in enumerate(sizes))
    wide = "; ".join(f"x{k} = load_lanes(p{k}, at * {sizes[k]}, v{k}, {lanes})" for k in inputs)
    results = _tuple(_result(kinds, [f"x{k}[{lane}]" for k in inputs]) for lane in range(lanes))
    single = _result(kinds, [f"load(p{k}, at * {sizes[k]}, v{k})" for k in inputs])
    body = f"""
        start = int64(cuda.blockIdx.x) * {tile}
        thread = int64(cuda.threadIdx.x)
        if start + {tile} <= geometry and ({misaligned}) == 0:
            at = start + thread * {lanes}
            {wide}
            store_lanes(p{last}, at * {sizes[last]}, {results})
        else:
            at, end = start + thread, min(geometry, start + {tile})
            while at < end:
                store(p{last}, at * {sizes[last]}, {single})
                at += cuda.blockDim.x  # with a constant, NVVM would unroll this many times over
    """
    return _kernel([body], _operands(kinds, last), types.int64, last, core=core)


def strided(core: Any, kinds: Sequence[Any]) -> Generated:
    """For any arrays, with a thread for each element."""
    last = len(kinds) - 1
    walk, used = _walk(len(kinds))
    result = _result(kinds, [f"load(p{k}, o{k}, v{k})" for k in range(last)])
    body = [*walk, f"store(p{last}, o{last}, {result})"]
    return _kernel(body, _operands(kinds, last), _integers(used), last, core=core)


def generalized(
    core: Any, kinds: Sequence[Any], cores: Sequence[Sequence[str]], inputs: int
) -> Generated:
    """A thread for each call. `geometry` goes on with an extent and a stride for each core axis."""
    walk, used = _walk(len(kinds))
    arguments = []
    for k, (kind, axes) in enumerate(zip(kinds, cores, strict=True)):
        scalar = f"v{k}" if k < inputs and not axes else None
        if not isinstance(kind, types.Array):
            arguments.append(f"load(p{k}, o{k}, {scalar})")
            continue
        places = range(used, used + 2 * len(axes), 2)
        used += 2 * len(axes)
        # With no core axes, the function sees an array of one element.
        shape = [f"geometry[{at}]" for at in places] or ["int64(1)"] * kind.ndim
        steps = [f"geometry[{at + 1}]" for at in places] or [f"int64({_size(kind)})"] * kind.ndim
        pointer = f"or_address_of(p{k}, {scalar})" if scalar else f"p{k}"
        arguments.append(f"array_at({pointer}, o{k}, {_tuple(shape)}, {_tuple(steps)}, T{k})")
    body = [*walk, f"core({', '.join(arguments)})"]
    names = {f"T{k}": kind for k, kind in enumerate(kinds)}
    return _kernel(body, _operands(kinds, inputs), _integers(used), inputs, core=core, **names)


def copy(operands: int, inputs: int) -> Generated:
    """From the first pointer to the second, for any type. `geometry` ends with a unit's bytes."""
    body, used = _walk(2)
    for width in (1, 2, 4, 8):
        source, target = (f"shifted(p{k}, o{k}, uint{8 * width})" for k in (0, 1))
        body.append(f"if geometry[{used}] == {width}: store({target}, 0, load({source}, 0, None))")
    unused = [types.none] * (operands + inputs - 2)
    return _kernel(body, [types.voidptr, types.voidptr, *unused], _integers(used + 1), inputs)


def reduction(core: Any, kind: Any) -> Generated:
    """Each block combines its share of `p0` into its element of `p2`.

    `geometry` is the number of elements, their stride, and whether `v0` is combined in last. The
    function has no known identity, so a thread with no element takes no part. The order of the
    operations depends on the number of elements alone, so results repeat exactly.
    """
    lanes, size = lanes_of([kind]), _size(kind)
    half, tile = BLOCK * lanes, 2 * BLOCK * lanes
    carrier = types.int64 if isinstance(kind, types.NPDatetime | types.NPTimedelta) else kind

    def gathered(start: int) -> str:
        return _tuple(f"load(p0, (at + {start + lane}) * stride, None)" for lane in range(lanes))

    terms = [f"{name}[{lane}]" for name in "xy" for lane in range(lanes)]
    while len(terms) > 1:
        terms = [f"core({a}, {b})" for a, b in zip(terms[::2], terms[1::2], strict=True)]
    across = f"""
        def across(total, lane, present):
            distance = {_WARP // 2}
            while distance:
                moved = cuda.shfl_down_sync(0xFFFFFFFF, relabel(total, Carrier), distance)
                if lane < distance and lane + distance < present:
                    total = core(total, relabel(moved, T))
                distance >>= 1
            return total
    """
    body = f"""
        count, stride, with_initial = geometry
        thread, block = int64(cuda.threadIdx.x), int64(cuda.blockIdx.x)
        tiles = count >> {tile.bit_length() - 1}
        wide = stride == {size} and low_bits(p0, {size * lanes}) == 0
        total, tile = v0, block
        while tile < tiles:
            at = tile * {tile} + thread * {lanes}
            if wide:
                x = load_lanes(p0, at * {size}, None, {lanes})
                y = load_lanes(p0, (at + {half}) * {size}, None, {lanes})
            else:
                x, y = {gathered(0)}, {gathered(half)}
            part = {terms[0]}
            total = part if tile == block else core(total, part)
            tile += cuda.gridDim.x
        if tile == tiles:
            at, first = tiles * {tile} + thread, tile == block
            while at < count:
                part = load(p0, at * stride, None)
                total = part if first else core(total, part)
                at, first = at + cuda.blockDim.x, False

        present = min({BLOCK}, count - block * {tile})
        lane, warp = thread & {_WARP - 1}, thread >> {_WARP.bit_length() - 1}
        totals = cuda.shared.array({BLOCK // _WARP}, Carrier)
        total = across(total, lane, present - warp * {_WARP})
        if lane == 0:
            totals[warp] = relabel(total, Carrier)
        cuda.syncthreads()
        if warp == 0:
            total = relabel(totals[lane & {BLOCK // _WARP - 1}], T)
            total = across(total, lane, (present + {_WARP - 1}) >> {_WARP.bit_length() - 1})
            if lane == 0:
                if with_initial and count:
                    total = core(total, v0)
                store(p2, block * {size}, total)
    """
    names = {"core": core, "T": kind, "Carrier": carrier}
    helper = cuda.jit(device=True)(_defined(textwrap.dedent(across), "across", names))
    pointer = types.CPointer(kind)
    arguments = [pointer, types.none, pointer, kind, types.none]
    return _kernel([body], arguments, _integers(3), 2, across=helper, **names)


def _walk(operands: int) -> tuple[list[str], int]:
    """Lines that set each operand's offset `o0`, `o1`, ..., and how much of `geometry` they read.

    That is the number of threads, the rank, `RANK` extents from the innermost out, and for each
    operand its first offset and `RANK` strides.
    """
    starts = [2 + RANK + k * (RANK + 1) for k in range(operands)]
    lines = [
        f"rest = uint64(int64(cuda.blockIdx.x) * {BLOCK} + cuda.threadIdx.x)",
        "if rest >= uint64(geometry[0]): return",
        *(f"o{k} = geometry[{start}]" for k, start in enumerate(starts)),
    ]
    for axis in range(RANK):
        extent, indent = f"uint64(geometry[{2 + axis}])", "    " * axis
        step = [
            f"outer = rest // {extent} if geometry[1] > {axis + 1} else uint64(0)",
            f"index, rest = int64(rest - outer * {extent}), outer",
            *(f"o{k} += index * geometry[{start + 1 + axis}]" for k, start in enumerate(starts)),
            *[f"if geometry[1] > {axis + 1}:"] * (axis + 1 < RANK),
        ]
        lines += (indent + line for line in step)
    return ["\n".join(lines)], 2 + RANK + operands * (RANK + 1)


def _result(kinds: Sequence[Any], arguments: list[str]) -> str:
    return f"core({', '.join(arguments)}){'.value' * isinstance(kinds[-1], types.EnumMember)}"


def _operands(kinds: Sequence[Any], inputs: int) -> list[Any]:
    items = [item_of(kind) for kind in kinds]
    return [*map(types.CPointer, items), *items[:inputs]]


def _kernel(
    body: list[str], operands: list[Any], geometry: Any, inputs: int, **names: Any
) -> Generated:
    parameters = [f"p{k}" for k in range(len(operands) - inputs)]
    parameters += [*(f"v{k}" for k in range(inputs)), "geometry"]
    lines = textwrap.indent("\n".join(map(textwrap.dedent, body)), "    ")
    function = _defined(f"def kernel({', '.join(parameters)}):\n{lines}", "kernel", names)
    return Generated(cuda.jit(launch_bounds=BLOCK)(function), (*operands, geometry))


def _defined(text: str, name: str, names: dict[str, Any]) -> Any:
    scope = {"__name__": "cubinet_ufunc", **_NAMES, **names}
    exec(compile(text, "<ufunc>", "exec", dont_inherit=True), scope)
    return scope[name]


def _integers(count: int) -> Any:
    return types.UniTuple(types.int64, count)


def _size(kind: Any) -> int:
    return type_descriptions.describe(item_of(kind))["size"]


def _tuple(items: Any) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"
