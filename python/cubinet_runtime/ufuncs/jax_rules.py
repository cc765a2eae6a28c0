"""What a JAX op needs of a ufunc or a reduction: its launches as XLA's calls, and broadcasting."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ..ops import xla
from ..ops.jax_lowering import CustomCall
from . import reducing
from .base import Function
from .operands import NOTHING, NUMBERS, Operand, packed
from .plans import Plan, Slot


def _config(function: Function, blocks: int) -> xla.Config:
    return xla.Config(3, True, (blocks, 1, 1), (function._block, 1, 1))


def lower(function: Function, index: int, inputs: Sequence[Any], platform: str) -> list[Any]:
    """The outputs of the loop `index`."""
    loop, names = function._loops[index], function._names
    if written := [names[at] for at in range(len(inputs)) if function._writes(loop, at)]:
        raise TypeError(
            f"{function.__name__}() writes its input '{written[0]}', which a JAX op cannot do."
        )
    given = [
        packed(loop.dtypes[at], each.shape, loop.sizes[at])
        if isinstance(each, jax.Array)
        else Operand(NUMBERS)
        for at, each in enumerate(inputs)
    ]
    outputs = range(len(inputs), len(names))
    plan = Plan(function, loop, given + [Operand(NOTHING)] * len(outputs))
    values = dict(enumerate(inputs))
    unset = {at: jax.ShapeDtypeStruct(shape, jnp.dtype(t)) for at, (shape, t) in plan.new.items()}
    for step in plan.steps:
        call, arguments = CustomCall(), list(step.arguments)
        targets = [1] if step.kernel == function._ufunc["copy"] else outputs
        slots = {at: each for at, each in enumerate(arguments) if isinstance(each, Slot)}
        for at, slot in slots.items():
            if at not in targets:
                value = values[slot]
                arguments[at] = call.operand(value) if isinstance(value, jax.Array) else value
        for at in targets:  # several steps may each fill a part
            begun = slots[at] in values
            arguments[at] = call.result((values if begun else unset)[slots[at]], initial=begun)
        kernel, config = function._kernel(step.kernel), _config(function, step.blocks)
        results = call.emit(kernel, 0, config, arguments, platform)
        values |= {slots[at]: result for at, result in zip(targets, results, strict=True)}
    return [values[at] if at in values else jnp.zeros_like(unset[at]) for at in outputs]


def lower_reduction(function: Function, index: int, array: Any, initial: Any, platform: str) -> Any:
    loop = function._loops[index]
    kernel = function._kernel(loop.kernels["reduce"])

    def launch(source: Any, shape: tuple[int, ...], last: bool) -> Any:
        call = CustomCall()
        start = reducing.converted(initial, loop) if last else loop.filler(0)
        start = call.scalar(start) if isinstance(start, jax.Array) else start
        first = call.operand(source)
        target = call.result(jax.ShapeDtypeStruct(shape, source.dtype))
        arguments = first, None, target, start, None, (source.size, loop.sizes[0], last)
        return call.emit(kernel, 0, _config(function, max([1, *shape])), arguments, platform)[0]

    blocks = reducing.blocks_for(function, loop, array.size)
    return launch(launch(array, (blocks,), False) if blocks > 1 else array, (), True)


def aligned(
    function: Function, operands: Sequence[Any], inputs: Sequence[int], mapped: dict[int, Any]
) -> list[Any]:
    """For vmap: the operands, with the first axis of those in `mapped` in front of all others.

    `inputs` has the position of each among the function's.
    """
    cores = [len(function._ufunc["cores"][at]) for at in inputs]
    outer = [each.ndim - cores[at] - (at in mapped) for at, each in enumerate(operands)]
    return [
        jnp.expand_dims(mapped[at], range(1, 1 + max(outer) - outer[at])) if at in mapped else each
        for at, each in enumerate(operands)
    ]
