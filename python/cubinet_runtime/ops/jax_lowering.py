"""Lower a launch to a custom call of XLA, which the handlers in native/xla/ then run."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import NoImageError, error
from ..interfaces import Kernel
from ..manifest import Signature, Type
from . import xla
from .description import Description, parameters_of

# Each wheel has its own handlers. The names are part of exported programs.
_TARGET = "cubinet." + str(__package__).removesuffix(".ops").removesuffix("._runtime")
_GRAPH_TARGET = f"{_TARGET}.in_graph"
_registered = False


def register(kernel: Any) -> None:
    """Let programs call the kernel, also those that were traced in another process."""
    global _registered
    offer = xla.offer(kernel)
    if not _registered:  # doing so twice is harmless
        jax.ffi.register_ffi_target(_TARGET, offer.on_cpu, platform="cpu")
        jax.ffi.register_ffi_target(_TARGET, offer.on_gpu, platform="CUDA")
        jax.ffi.register_ffi_target(_GRAPH_TARGET, offer.in_graph, platform="CUDA")
        _registered = True


class CustomCall:
    """The buffers of one launch. Add all operands, then the results, and then `emit` it."""

    def __init__(self) -> None:
        self._operands: list[Any] = []
        self._results: list[Any] = []
        self._input_layouts: list[Sequence[int]] = []
        self._output_layouts: list[Sequence[int]] = []
        self._aliases: dict[int, int] = {}
        self._waits = False

    def operand(self, array: Any, layout: str = "C") -> xla.InBuffer:
        self._operands.append(array)
        self._input_layouts.append(_axes(array.ndim, layout))
        return _place(len(self._operands) - 1, array, layout)

    def scalar(self, traced: Any) -> xla.InBuffer:
        self._waits = True
        if traced.dtype.itemsize < 4:  # the handlers know neither float16 nor int4
            traced = traced.astype("f4" if jnp.issubdtype(traced.dtype, jnp.floating) else "i4")
        return self.operand(traced)

    def result(self, like: Any, layout: str = "C", initial: bool = False) -> xla.InBuffer:
        """A new array; if `initial`, one that starts with the values of the array `like`."""
        if initial:
            self._aliases[self.operand(like, layout).number] = len(self._results)
        self._results.append(jax.ShapeDtypeStruct(like.shape, like.dtype))
        self._output_layouts.append(_axes(len(like.shape), layout))
        return _place(-len(self._results), like, layout)

    def emit(
        self,
        kernel: Kernel,
        signature: int,
        config: xla.Config,
        values: Sequence[Any],
        platform: str,
    ) -> list[Any]:
        """The results, in the order in which they were added."""
        register(kernel)
        compiled = kernel._entry["signatures"][signature]
        _check_code(kernel, compiled, platform)
        recorded = platform == "cuda" and self._suits_graph(kernel, compiled, config, values)
        words = xla.encode(kernel, signature, config, self._numbered(tuple(values)))
        results = jax.ffi.ffi_call(
            _GRAPH_TARGET if recorded else _TARGET,
            self._results,
            input_layouts=self._input_layouts,
            output_layouts=self._output_layouts,
            input_output_aliases=self._aliases,
        )(
            *self._operands,
            call=np.array(words, np.int64),
            kernel=f"{kernel._module.name}.{kernel.__name__}",
        )
        return list(results)

    def _numbered(self, value: Any) -> Any:
        """Results count from -1 downwards until the number of operands is known."""
        if isinstance(value, xla.InBuffer):
            index = value.number if value.number >= 0 else len(self._operands) - 1 - value.number
            return value._replace(number=index)
        return tuple(map(self._numbered, value)) if isinstance(value, tuple) else value

    def _suits_graph(
        self, kernel: Kernel, compiled: Signature, config: xla.Config, values: Sequence[Any]
    ) -> bool:
        """Whether the handler enqueues one ordinary launch, and waits for nothing.

        XLA refuses a recording that is empty, so a launch that may cover nothing does not suit.
        """
        entry: Any = kernel._entry
        covered = {*entry["over"], *entry.get("grid", ())}
        named = zip(entry["arguments"], values, strict=True)
        sizes = [value for argument, value in named if argument["name"] in covered]
        sizes += [extent for each in self._operands + self._results for extent in each.shape]
        special = compiled["cooperative"] or "stack" in compiled or "recursive" in compiled
        plain = not (self._waits or special or compiled["raises"] is not None)
        return plain and all([*sizes, *config.size])


def _axes(rank: int, layout: str) -> Sequence[int]:
    """From the outermost in memory to the innermost."""
    return tuple(range(rank))[:: -1 if layout == "F" else 1]


def _place(index: int, array: Any, layout: str) -> xla.InBuffer:
    shape, step = tuple(array.shape), array.dtype.itemsize
    strides = [0] * len(shape)
    for axis in reversed(_axes(len(shape), layout)):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return xla.InBuffer(index, array.dtype, shape, tuple(strides))


def _check_code(kernel: Kernel, compiled: Signature, platform: str) -> None:
    built = [image["architecture"] for image in compiled["variants"][-1]["images"]]
    if platform == "cpu" and "cpu" not in built:
        raise error(
            NoImageError,
            f"{kernel.__name__}() was not built for the CPU, where JAX is running it.",
            'Put its arrays on a GPU, or build it with "cpu" among its architectures.',
        )


def lower_kernel(
    kernel: Kernel,
    config: xla.Config,
    inputs: Sequence[Any],
    description: Description,
    platform: str,
) -> list[Any]:
    """The outputs in their declared order, and then each array in the inputs that it may write."""
    call, given = CustomCall(), iter(inputs)
    outputs: dict[str, tuple[int, tuple[int, ...]]] = {}  # which result each is, and its own shape
    updated: list[tuple[int, tuple[int, ...]]] = []

    def add(type_: Type, value: Any, written: bool) -> Any:
        type_ = type_["item"] if type_["kind"] == "optional" else type_
        if isinstance(value, tuple) and type_["kind"] == "tuple":
            return tuple(add(*each, written) for each in zip(type_["items"], value, strict=True))
        if not isinstance(value, jax.Array):
            return value
        if type_["kind"] != "array":
            return call.scalar(value)
        merged = value.reshape(_merged(value.shape, type_["ndim"]))
        if not written:
            return call.operand(merged, type_["layout"])
        updated.append((len(outputs) + len(updated), value.shape))
        return call.result(merged, type_["layout"], initial=True)

    values = []
    types = kernel._entry["signatures"][description.signature]["types"]
    for parameter, type_ in zip(parameters_of(kernel._entry), types, strict=True):
        if not parameter.output:
            values.append(add(type_, next(given), parameter.written))
            continue
        shape, dtype = description.outputs[parameter.name]
        outputs[parameter.name] = len(outputs) + len(updated), shape
        make = jnp.zeros if parameter.zeroed else jax.ShapeDtypeStruct
        like = make(_merged(shape, len(parameter.shape or ())), jnp.dtype(dtype))
        values.append(call.result(like, description.layouts[parameter.name], parameter.zeroed))
    results = call.emit(kernel, description.signature, config, values, platform)
    declared = [outputs[name] for name in description.outputs]
    return [results[index].reshape(shape) for index, shape in declared + updated]


def _merged(shape: tuple[int, ...], rank: int) -> tuple[int, ...]:
    """Batch axes as the one axis that the kernel sees."""
    count = len(shape) - rank + 1
    return shape if count == 1 else (math.prod(shape[:count]), *shape[count:])
