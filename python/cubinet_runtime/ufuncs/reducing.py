"""Combine the elements of a vector: each block takes a share, and then one block takes theirs."""

from __future__ import annotations

from . import loops, operands, results
from .operands import ARRAY, NOTHING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .base import Function
    from .loops import Loop

# It does not depend on the GPU, so neither does the order of the operations.
_MOST_BLOCKS = 4096
_ACCESSES = 2  # of each thread in a tile
NO_INITIAL = object()


def reducible(function: Function) -> list[Loop]:
    if found := [loop for loop in function._loops if "reduce" in loop.kernels]:
        return found
    raise TypeError(
        f"{function.__name__}.reduce() needs a signature whose two arguments and result have one "
        f"type, and it has {', '.join(function.signatures)}."
    )


def blocks_for(function: Function, loop: Loop, count: int) -> int:
    tile = _ACCESSES * function._block * loop.lanes
    return max(1, min(-(-count // tile), _MOST_BLOCKS))


def loop_for(function: Function, array: operands.Operand) -> Loop:
    if len(array.shape) != 1:
        raise TypeError(
            f"{function.__name__}(): argument 'arr' has shape {array.shape}, but a reduction "
            "takes an array with one axis."
        )
    return loops.choose(function.__name__, ["arr"], reducible(function), [array])


def reduce(
    function: Function, array: Any, size: Any, target: Any, initial: Any, stream: Any
) -> Any:
    """The result, unless it goes to the first element of `target`."""
    if function._reducer is None:
        function._reducer = function._kernel(reducible(function)[0].kernels["reduce"])
    if size is not None:
        if not hasattr(size, "__index__"):
            raise TypeError(f"{function.__name__}(): argument 'size' is {size!r}, not an integer.")
        size = size.__index__()
    key = function._reducer._layouts((array, None, target), 3), size
    route = function._routes.get(key) or function._keep(key, _route(function, *key, array, target))
    return route(array, target, initial, stream)


def _route(
    function: Function, key: bytes, size: int | None, like: Any, target: Any
) -> Callable[[Any, Any, Any, Any], Any]:
    name, (own, _, given) = function.__name__, operands.read(key)
    if own.kind != ARRAY:
        raise TypeError(f"{name}(): argument 'arr' is a {type(like).__name__}, not an array.")
    loop = loop_for(function, own)
    dtype, itemsize = loop.dtypes[0], loop.sizes[0]
    if given.kind != NOTHING and (given.kind != ARRAY or given.dtype != dtype):
        shown = f"an array of {given.dtype}" if given.kind == ARRAY else type(target).__name__
        raise TypeError(f"{name}(): argument 'res' is {shown}, but must be an array of {dtype}.")
    if not all(given.shape):
        raise ValueError(f"{name}(): argument 'res' is empty, so it cannot hold the result.")

    count = len(range(own.shape[0])[:size])
    blocks, kernel = blocks_for(function, loop, count), function._kernel(loop.kernels["reduce"])
    filler, block, identity = loop.filler(0), function._block, function._ufunc["identity"]
    make_shares = results.maker(like, own, operands.packed(dtype, (blocks,), itemsize))
    make = results.maker(like, own, operands.packed(dtype, (), itemsize))
    finish = results.finisher(like, scalar=True)

    def route(array: Any, target: Any, initial: Any, stream: Any) -> Any:
        if initial is NO_INITIAL and not count:
            if identity is None:
                raise TypeError(f"{name}.reduce(): argument 'arr' is empty, with no identity.")
            initial = identity
        used = initial is not NO_INITIAL
        start = converted(initial, loop) if used else filler
        source, extent, stride = array, count, own.strides[0]
        if blocks > 1:
            source, extent, stride = make_shares(array), blocks, itemsize
            geometry = count, own.strides[0], 0
            kernel[blocks, block, stream](array, None, source, start, None, geometry)
        out = make(array) if target is None else target
        kernel[1, block, stream](source, None, out, start, None, (extent, stride, used))
        if target is None:
            return finish(out) if finish else out
        return None

    return route


def converted(value: Any, loop: Loop) -> Any:
    """Numba converts it to the array's type. So do we, where that loses nothing."""
    item = loop.items[0]
    if "unit" in item and type(value) is int:
        return __import__("numpy").array(value).astype(loop.dtypes[0])[()]
    whole = item["kind"] in ("bool", "int", "uint") and isinstance(value, float)
    return int(value) if whole and value.is_integer() else value
