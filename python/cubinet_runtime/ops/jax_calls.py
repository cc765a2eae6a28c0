"""One call of a JAX op, split into its operands, which JAX traces, and the rest, which is static.

op(x, (w, 3), 1e-6)  ->  Call(inputs=(OPERAND, (OPERAND, 3), 1e-6)) and the operands [x, w]
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from .description import Array, Description, Operation, Parameter, Scalar, inputs_of
from .gradients import Gradients
from .xla import Config

OPERAND = ...


class Backward(NamedTuple):
    operation: Operation
    gradients: Gradients


class Slot(NamedTuple):
    """Where an operand is."""

    input: int  # its position among the inputs, or that of the tuple which it is in
    parameter: Parameter
    is_array: bool  # otherwise a traced scalar


class Call:
    """All of a call but its operands. Calls that are equal compile to the same program."""

    __slots__ = "_key", "backward", "config", "inputs", "operation"

    def __init__(
        self, operation: Operation, backward: Backward | None, config: Config, inputs: Sequence[Any]
    ) -> None:
        self.operation, self.backward, self.config = operation, backward, config
        self.inputs = tuple(inputs)
        self._key = operation, backward, config, _exact(self.inputs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        shown = ", ".join(repr(each).replace("Ellipsis", "_") for each in self.inputs)
        return f"{self.operation.__name__}({shown})"

    def joined(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        """The inputs, with these in place of the operands."""
        rest = iter(operands)
        inputs: tuple[Any, ...] = _replace(
            self.inputs, lambda value: value is OPERAND, rest.__next__
        )
        return inputs

    def slots(self, operands: Sequence[Any]) -> list[Slot]:
        found: list[Slot] = []

        def visit(at: int, parameter: Parameter, value: Any, path: tuple[int, ...]) -> None:
            if isinstance(value, tuple):
                for index, member in enumerate(value):
                    visit(at, parameter, member, (*path, index))
            elif value is OPERAND:
                is_array = operands[len(found)].ndim > 0 or self._takes_array(parameter, path)
                found.append(Slot(at, parameter, is_array))

        for at, parameter in enumerate(inputs_of(self.operation)):
            visit(at, parameter, self.inputs[at], ())
        return found

    def updated(self, operands: Sequence[Any]) -> list[int]:
        """The operands that come back as results, after the outputs."""
        slots = enumerate(self.slots(operands))
        return [index for index, slot in slots if slot.is_array and slot.parameter.written]

    def describe(self, operands: Sequence[Any]) -> Description:
        subject = f"{self.operation.__name__}(): argument"
        abstract: list[Array | Scalar] = []
        for each, slot in zip(operands, self.slots(operands), strict=True):
            if not all(isinstance(extent, int) for extent in each.shape):
                raise TypeError(
                    f"{subject} '{slot.parameter.name}' has the symbolic shape {each.shape}, but "
                    "a JAX op needs its sizes while it is traced."
                )
            dtype = str(each.dtype)
            abstract.append(Array(each.shape, dtype) if slot.is_array else Scalar(dtype))
        description = self.operation._describe(self.joined(abstract))
        for name, output in description.outputs.items():
            if jax.dtypes.canonicalize_dtype(output.dtype) != output.dtype:
                raise TypeError(
                    f"{subject} '{name}' would be {output.dtype}, which JAX has only after "
                    "jax.config.update('jax_enable_x64', True)."
                )
        return description

    def _takes_array(self, parameter: Parameter, path: tuple[int, ...]) -> bool:
        if not path or not hasattr(self.operation, "_entry"):
            return "array" in parameter.kinds
        position = self.operation.parameters.index(parameter)
        types = [each["types"][position] for each in self.operation._entry["signatures"]]
        for index in path:
            members = [each.get("item", each).get("items", ()) for each in types]
            types = [each[index] for each in members if index < len(each)]
        return any("ndim" in each or "ndim" in each.get("item", ()) for each in types)


def split(inputs: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any]]:
    """The inputs with OPERAND in place of each array, and those arrays."""
    operands: list[Any] = []

    def take(value: Any) -> bool:
        if isinstance(value, (jax.Array, np.ndarray)):
            operands.append(value)
            return True
        return False

    return _replace(tuple(inputs), take, lambda: OPERAND), operands


def _replace(value: Any, chosen: Callable[[Any], bool], other: Callable[[], Any]) -> Any:
    if isinstance(value, tuple):
        return tuple([_replace(member, chosen, other) for member in value])
    return other() if chosen(value) else value


def _exact(value: Any) -> Any:
    """A key that tells 1 from 1.0 and True, and 0.0 from -0.0, and under which NaN is itself."""
    if isinstance(value, tuple):
        return tuple(map(_exact, value))
    if value is OPERAND or value is None:
        return value
    return type(value), value if isinstance(value, int) else repr(value)
