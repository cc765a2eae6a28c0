"""An operator's schema, from the parameters of a kernel, and the way between their arguments.

    rms(x, w, y, rstd, eps=1e-6)   ->   (Tensor x, Tensor w, float eps=1e-06) -> (Tensor, Tensor)

Outputs become results, and an argument that every signature compiles in is left out.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .description import REQUIRED, Operation, Parameter, outputs_of

_ABSENT = frozenset(["none", "omitted"])
_INTEGERS = frozenset(["int", "uint", "enum"])
_REALS = frozenset(["float", "bfloat"])
_NUMBERS = _INTEGERS | _REALS | {"bool", "complex"}
# What native/binding/operators.c calls the types that it can check.
_LETTERS = {"Tensor": "T", "Tensor?": "t", "SymInt": "i", "float": "f", "bool": "b"}


class Argument(NamedTuple):
    """One argument of the operator."""

    parameter: Parameter
    position: int  # among the kernel's parameters
    type: str  # in the schema, such as "Tensor?"
    default: str | None  # in the schema


class Schema:
    def __init__(self, operation: Operation) -> None:
        self.parameters = operation.parameters
        self.outputs = outputs_of(operation)
        self.arguments = [
            _argument(operation.__name__, each, position)
            for position, each in enumerate(self.parameters)
            if not each.output and not each.kinds <= _ABSENT
        ]
        self.mutates = any(each.parameter.written for each in self.arguments)
        self.letters = "".join(_LETTERS.get(each.type, "-") for each in self.arguments)
        self.defaults = tuple(a.parameter.default for a in self.arguments if a.default is not None)
        self._blank = [None if p.default is REQUIRED else p.default for p in self.parameters]
        self._converts = any(
            "[" in each.type or (each.default == "None" and each.parameter.default is not None)
            for each in self.arguments
        )
        if not any(each.type in ("Tensor", "Tensor[]") for each in self.arguments):
            raise TypeError(
                f"{operation.__name__}() cannot be an operator: it needs an array among its "
                "inputs, which says on which device it runs."
            )
        if not self.outputs and not self.mutates:
            raise TypeError(
                f"{operation.__name__}() cannot be an operator: it has no `outputs` and writes no "
                "argument, so PyTorch would drop its calls."
            )

    def __str__(self) -> str:
        listed = []
        for at, (parameter, _, type_, default) in enumerate(self.arguments):
            marked = type_.replace("Tensor", f"Tensor(a{at}!)") if parameter.written else type_
            listed.append(f"{marked} {parameter.name}{'' if default is None else f'={default}'}")
        results = ", ".join("Tensor" for _ in self.outputs)
        return f"({', '.join(listed)}) -> {results if len(self.outputs) == 1 else f'({results})'}"

    def complete(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """The arguments as the kernel takes them. The dispatcher drops trailing defaults."""
        if missing := len(self.arguments) - len(args):
            args += self.defaults[-missing:]
        return tuple(map(_converted, self.arguments, args)) if self._converts else args

    def spread(self, args: Sequence[Any]) -> list[Any]:
        """A value for each of the kernel's parameters, with None for an output."""
        values = self._blank.copy()
        for argument, value in zip(self.arguments, args, strict=True):
            values[argument.position] = value
        return values

    def results(self, outputs: Sequence[Any]) -> Any:
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else () if results is None else (results,)


def packed(value: Any, layout: str | None) -> Any:
    """A contiguous tensor, which is in Fortran order for "F". Any other value stays as it is."""
    if isinstance(value, tuple):
        return tuple(packed(member, layout) for member in value)
    if not isinstance(value, torch.Tensor):
        return value
    if layout != "F":
        return value.contiguous()
    axes = tuple(reversed(range(value.ndim)))
    turned = value.permute(axes)
    return value if turned.is_contiguous() else turned.contiguous().permute(axes)


def float_types(parameter: Parameter) -> list[str | None]:
    """For each signature, the dtype of the array if it is a real floating-point one."""
    found = (re.search(r"\bb?float\d+", text) for text in parameter.types)
    return [match[0] if match and "array" in parameter.kinds else None for match in found]


def _converted(argument: Argument, value: Any) -> Any:
    if value is None and argument.default == "None":
        return argument.parameter.default
    return tuple(value) if isinstance(value, list) else value


def _argument(kernel: str, parameter: Parameter, position: int) -> Argument:
    kinds = parameter.kinds - _ABSENT
    type_ = _type(kinds)
    if kinds == {"tuple"}:
        type_ = (member := _type(parameter.members)) and f"{member}[]"
    if type_ is None:
        raise TypeError(
            f"{kernel}() cannot be an operator: PyTorch has no type for argument "
            f"'{parameter.name}', which is {' or '.join(dict.fromkeys(parameter.types))}."
        )
    if parameter.default is REQUIRED:
        return Argument(parameter, position, type_ + "?" * ("none" in parameter.kinds), None)
    # None stands for a default that a schema cannot spell, such as infinity.
    default = _spelled(parameter.default, type_) or "None"
    optional = default == "None" or "none" in parameter.kinds
    return Argument(parameter, position, type_ + "?" * optional, default)


def _type(kinds: frozenset[str]) -> str | None:
    if "array" in kinds:
        return "Tensor"
    choices = [({"bool"}, "bool"), (_INTEGERS, "SymInt"), (_REALS, "float"), (_NUMBERS, "Scalar")]
    return next((type_ for allowed, type_ in choices if kinds and kinds <= allowed), None)


def _spelled(value: Any, type_: str) -> str | None:
    if type_ == "float" and isinstance(value, int):
        value = float(value)
    suits = {"bool": (bool,), "SymInt": (int,), "float": (float,), "Scalar": (int, float)}
    if type(value) not in suits.get(type_, ()):
        return None
    return repr(value) if abs(value) < (math.inf if type(value) is float else 2**63) else None
