"""A ufunc or a reduction as the `Operation` of ops/description.py, from which ops are made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..ops.description import REQUIRED, Array, Description, Parameter, scalar_dtype
from . import geometry, loops, reducing
from .base import Function
from .loops import Loop
from .operands import ARRAY, NOTHING, NUMBERS, Operand


def parameters_of(function: Function) -> tuple[Parameter, ...]:
    found = []
    for at, (name, core) in enumerate(zip(function._names, function._ufunc["cores"], strict=True)):
        output = at >= function._ufunc["inputs"]
        scalars = [] if output or core else [loop.items[at]["kind"] for loop in function._loops]
        found.append(
            Parameter(
                name,
                tuple(loop.types[at]["name"] for loop in function._loops),
                frozenset(["array", *scalars]),
                ("*outer", *core),
                output or any(function._writes(loop, at) for loop in function._loops),
                output,
                False,
                None if output else REQUIRED,
            )
        )
    return tuple(found)


def operand_of(function: Function, name: str, value: Any) -> Operand:
    """For a value as `describe` takes it."""
    if isinstance(value, Array):
        return Operand(ARRAY, value.dtype, tuple(value.shape))
    if dtype := scalar_dtype(value):
        return Operand(NUMBERS, dtype)
    raise TypeError(
        f"{function.__name__}(): argument '{name}' is of type {type(value).__name__}, but an op "
        "takes a number or an array."
    )


def loop_of(function: Function, inputs: Sequence[Any]) -> tuple[Loop, list[Operand]]:
    """With an operand for each input and output."""
    names = function._names
    given = [operand_of(function, *each) for each in zip(names, inputs, strict=False)]
    given += [Operand(NOTHING)] * (len(names) - len(given))
    return loops.choose(function.__name__, names, function._loops, given), given


def describe(function: Function, inputs: Sequence[Any]) -> Description:
    (loop, given), names, count = loop_of(function, inputs), function._names, len(inputs)
    shapes = [None if each.kind == NOTHING else each.shape for each in given]
    _, results = geometry.result_shapes(
        function.__name__, names, function._ufunc["cores"], shapes, count
    )
    made = {names[at]: Array(shape, loop.dtypes[at]) for at, shape in enumerate(results, count)}
    written = tuple(names[at] for at in range(count) if function._writes(loop, at))
    layouts = dict.fromkeys(names[:count], "A") | dict.fromkeys(made, "C")
    return Description(function._loops.index(loop), made, written, layouts)


def gradient_names(function: Function, options: dict[str, Any]) -> dict[str, Any]:
    """An op's options. A `@vectorize` function cannot name its result, so as the backward of a
    function with one input, it gives the gradient of that."""
    backward = options.get("backward")
    if isinstance(backward, Function) and backward._ufunc["kind"] == "vectorize":
        names = dict(options.get("names") or {})
        if function._ufunc["inputs"] == 1:
            names.setdefault(backward._names[-1], f"grad_{function._names[0]}")
        return options | {"names": names}
    return options


@dataclass(frozen=True)
class WithScalars:
    """A ufunc whose inputs of these names take only numbers. PyTorch needs one type for each."""

    function: Any
    scalars: frozenset[str]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            each._replace(kinds=each.kinds - {"array"}, shape=None)
            if each.name in self.scalars and each.kinds != {"array"}
            else each
            for each in self.function.parameters
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.function, name)

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def with_scalars(
    operation: Any, scalars: Iterable[str], options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The operation and its options, where a backward ufunc takes the same numbers."""
    names = frozenset([scalars] if isinstance(scalars, str) else scalars)
    able = [each.name for each in operation.parameters if each.kinds != {"array"}]
    if unknown := sorted(names.difference(able)):
        raise ValueError(
            f"{operation.__name__}(): `scalars` has {unknown[0]!r}, but the inputs that can be "
            f"numbers are: {', '.join(able) or 'none'}."
        )
    if isinstance(backward := options.get("backward"), Function):
        renamed = dict(options.get("names") or {})
        needless = {prefix + name for prefix in ("d", "grad_") for name in names}
        for each in backward._names[backward._ufunc["inputs"] :]:
            if renamed.get(each, each) in needless:
                renamed[each] = None  # a number has no gradient
        own = frozenset(each for each in backward._names if renamed.get(each, each) in names)
        options = options | {"backward": WithScalars(backward, own), "names": renamed}
    return WithScalars(operation, names), options


class ReductionOperation:
    """A reduction as a function of `arr` and `init`."""

    def __init__(self, function: Function) -> None:
        self._function, self._module, self._entry = function, function._module, function._entry
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self._all_kernels = function._all_kernels
        types = tuple(loop.items[0]["name"] for loop in function._loops)
        kinds = frozenset(loop.items[0]["kind"] for loop in function._loops)
        array = frozenset(["array"])
        self.parameters = (
            Parameter("arr", types, array, ("n",), False, False, False, REQUIRED),
            Parameter("init", types, kinds, None, False, False, False, 0),
            Parameter("out", types, array, (), True, True, False, None),
        )

    def _describe(self, inputs: Sequence[Any]) -> Description:
        function = self._function
        loop = reducing.loop_for(function, operand_of(function, "arr", inputs[0]))
        initial = operand_of(function, "init", reducing.converted(inputs[1], loop))
        loops.choose(self.__name__, ["init"], [loop], [initial])
        made = {"out": Array((), loop.dtypes[0])}
        return Description(function._loops.index(loop), made, (), {"arr": "A", "out": "C"})

    def _lower_for_jax(self, inputs: Sequence[Any], index: int, platform: str) -> list[Any]:
        from .jax_rules import lower_reduction

        array, initial = inputs
        return [lower_reduction(self._function, index, array, initial, platform)]

    def __call__(self, *arguments: Any) -> Any:
        return reducing.reduce(self._function, arguments[0], None, None, arguments[1], None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReductionOperation) and other._function is self._function

    def __hash__(self) -> int:
        return hash(self._function)

    def __repr__(self) -> str:
        return repr(self._function)
