"""What an operator does under `torch.vmap`.

Where the mapped arguments and all outputs have the same leading axes, such as `*m`, the mapped axis
becomes one more of them, and one launch serves. Anything else takes a launch for each index.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .description import Parameter, common_star, star_of
from .torch_schema import Schema, as_tuple


class Rule:
    def __init__(
        self, op: Any, schema: Schema, describe: Callable[..., Any], fake: Callable[..., Any]
    ) -> None:
        self._op, self._schema, self._describe, self._fake = op, schema, describe, fake
        self._star = None if schema.mutates else common_star(schema.parameters)

    def __call__(self, info: Any, axes: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        schema, size = self._schema, info.batch_size
        given = list(zip((each.parameter for each in schema.arguments), args, axes, strict=False))
        for parameter, value, axis in given:
            if parameter.written and value is not None and None in _members(axis):
                raise ValueError(
                    f"vmap: {self._op.name()} writes argument '{parameter.name}', so that must be "
                    "mapped too."
                )
        mapped = [each for each, _, axis in given if any(a is not None for a in _members(axis))]
        if self._star and all(star_of(each) == self._star for each in mapped):
            # The members are checked first: an axis too few would let a row span the batch.
            self._describe(schema.complete(tuple(_at(args, axes, None))))
            results = as_tuple(self._op(*self._widened(given, size)))
        elif size:
            calls = [as_tuple(self._op(*_at(args, axes, index))) for index in range(size)]
            results = tuple(torch.stack(each) for each in zip(*calls, strict=True))
        else:
            models = as_tuple(self._fake(*_at(args, axes, None)))
            results = tuple(each.new_empty((0, *each.shape)) for each in models)
        return schema.results(results), schema.results([0] * len(results))

    def _widened(self, given: list[tuple[Parameter, Any, Any]], size: int) -> list[Any]:
        """The arguments, with the mapped axis in front of those that have the leading axes."""
        widened, counts = [value for _, value, _ in given], {}
        for at, (parameter, value, axis) in enumerate(given):
            if star_of(parameter) == self._star and isinstance(value, torch.Tensor):
                widened[at] = (
                    value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)
                )
                counts[at] = widened[at].ndim - len(parameter.shape or ())
        for at, count in counts.items():  # a ufunc lines leading axes up from the right
            for _ in range(max(counts.values()) - count):
                widened[at] = widened[at].unsqueeze(1)
        return widened


def _members(axis: Any) -> Sequence[Any]:
    return axis if isinstance(axis, list | tuple) else (axis,)


def _at(value: Any, axis: Any, index: int | None) -> Any:
    """One slice of each mapped tensor in `value`. With no index, a tensor of a slice's shape."""
    if isinstance(axis, list | tuple):
        return [_at(*pair, index) for pair in zip(value, axis, strict=True)]
    if axis is None:
        return value
    if index is None:
        return value.new_empty(value.movedim(axis, 0).shape[1:])
    return value.select(axis, index)
