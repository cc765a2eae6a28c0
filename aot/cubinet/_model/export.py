"""The `cubinet.export` decorator. It imports no compiler, so it costs a JIT user nothing."""

import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Never, TypeVar

from .._support.errors import BuildError
from .declaration import Declaration, parse

Dispatcher = TypeVar("Dispatcher")
_UFUNC_CLASSES = ("CUDAUFuncDispatcher", "CUDAGeneralizedUFunc", "Reduce")

# By id, all that is marked and still alive, with the file and line of its decorator.
marked: dict[int, tuple[weakref.ref[Any], str, int]] = {}


def export(
    signatures: Any = None,
    *,
    types: Mapping[Any, Any] | None = None,
    shapes: Mapping[str, str | Sequence[str | int]] | None = None,
    over: str | Sequence[str] | None = None,
    grid: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] | None = None,
    zeroed: str | Sequence[str] | None = None,
    block: int | Sequence[int] | None = None,
    optimize: bool | None = None,
    cpu: bool | None = None,
    stack: int | None = None,
    specialize: Mapping[str, int | Sequence[int]] | None = None,
    **misspelt: Never,
) -> Callable[[Dispatcher], Dispatcher]:
    """Declare how to compile a `@cuda.jit` function, a ufunc or a reduction, and return it.

    Args:
        signatures: The types of the arguments, as one signature or a list. They are strings, or in
            Python also Numba's type objects. Without any, those of `cuda.jit` serve, or else the
            annotations.
        types: For each type variable of the signatures, the types that it stands for. Every
            combination is compiled, but variables that share a key, such as `"T S"`, change
            together.
        shapes: For each array argument, its extents by name or number, as in `"m k"` or `"n 3"`.
            Each launch checks them. With `"*m k"`, a caller may give any number of leading axes.
        over: What threads cover in x, y and z: names from `shapes`, or integer arguments. With it,
            a plain call sizes the launch.
        block: A block shape that the kernel needs, as one to three integers.
        optimize: Whether the optimiser runs on this kernel.
        cpu: If false, the kernel is left out of the `cpu` architecture.
        stack: The bytes of stack that each thread needs on a GPU, for deep recursion.
        specialize: Values to compile variants for. A key is an integer argument, an extent such as
            `"points.shape[1]"`, or a name from `shapes`. Other values still work.
        grid: In place of `over`: what blocks cover, as with one block for each row.
        outputs: Arrays that a call may leave out. They are then allocated from `shapes`, and
            returned.
        zeroed: The outputs that start as zeros when they are allocated.
    """
    if hasattr(signatures, "__code__") or hasattr(signatures, "py_func") or is_ufunc(signatures):
        # It is used with no call.
        return export()(signatures)  # type: ignore[no-any-return]
    try:
        declaration = parse(
            {
                "signatures": signatures,
                "types": types,
                "shapes": shapes,
                "over": over,
                "grid": grid,
                "outputs": outputs,
                "zeroed": zeroed,
                "block": block,
                "optimize": optimize,
                "cpu": cpu,
                "stack": stack,
                "specialize": specialize,
                **misspelt,
            }
        )
    except BuildError as error:
        raise ValueError(f"cubinet.export: {error}") from None

    def declare(dispatcher: Any) -> Any:
        if not hasattr(dispatcher, "forall") and not is_ufunc(dispatcher):
            raise TypeError("@cubinet.export goes above @cuda.jit, and needs it.")
        below = declaration_of(dispatcher)
        dispatcher._cubinet_declaration = declaration.then(below) if below else declaration
        frame, key = sys._getframe(1), id(dispatcher)
        if frame.f_globals is globals():
            frame = sys._getframe(2)
        alive = weakref.ref(dispatcher, lambda _: marked.pop(key, None))
        marked[key] = alive, frame.f_code.co_filename, frame.f_lineno
        return dispatcher

    return declare


def is_ufunc(value: object) -> bool:
    """Whether it comes from `@vectorize` or `@guvectorize` for CUDA, or from `cuda.reduce`."""
    return any(
        base.__name__ in _UFUNC_CLASSES and str(base.__module__).startswith("numba.cuda.")
        for base in type(value).__mro__
    )


def declaration_of(dispatcher: object) -> Declaration | None:
    return getattr(dispatcher, "_cubinet_declaration", None)
