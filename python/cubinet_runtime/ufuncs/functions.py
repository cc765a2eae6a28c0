"""The objects that a module holds for `@vectorize`, `@guvectorize` and `cuda.reduce`."""

from __future__ import annotations

from .._native import make_ufunc_call
from . import loops, operands, reducing, results, routes
from .base import Function
from .operands import ARRAY, NOTHING, NUMBERS, OTHER, Operand
from .plans import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from inspect import Signature
    from typing import Any

    from ..interfaces import Module
    from ..manifest import Kernel as Entry
    from ..ops.description import Description, Parameter


class _Operable(Function):
    """A function that the frameworks can have as an op."""

    def torch_op(self, name: str, *, scalars: Iterable[str] = (), **options: Any) -> Any:
        """Register it as PyTorch's operator `name`, with the options of a kernel's `torch_op`.

        The inputs that `scalars` names take numbers, and the others tensors.
        """
        from ..ops.torch import torch_op
        from .operations import with_scalars

        operation, options = self._as_operation(options)
        if scalars:
            operation, options = with_scalars(operation, scalars, options)
        return torch_op(operation, name, **options)

    def jax_op(self, **options: Any) -> Callable[..., Any]:
        """It as a function of JAX's arrays, with the options of a kernel's `jax_op`."""
        from ..ops.jax import jax_op

        operation, options = self._as_operation(options)
        return jax_op(operation, **options)

    def _as_operation(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        raise NotImplementedError


class Ufunc(_Operable):
    """A compiled ufunc or gufunc: `f(*inputs, out=None, stream=None)` returns its outputs."""

    __slots__ = ("__call__",)  # each has its own function of the launcher, so no Python runs

    def __init__(self, module: Module, entry: Entry) -> None:
        super().__init__(module, entry)
        self.nin = self._ufunc["inputs"]
        self.nout = len(self._names) - self.nin
        self.identity = self._ufunc["identity"]
        reader = self._kernel(self._loops[0].kernels["strided"])
        call = make_ufunc_call(reader, self.nin, self._routes, self._route, self._call)
        self.__call__ = call  # type: ignore[method-assign]
        self._choices: dict[object, loops.Loop] = {}

    @property
    def signature(self) -> str | None:
        """The core axes of a gufunc, such as "(m,n),(n)->(m)"."""
        if self._ufunc["kind"] != "guvectorize":
            return None
        cores = [f"({','.join(core)})" for core in self._ufunc["cores"]]
        return f"{','.join(cores[: self.nin])}->{','.join(cores[self.nin :])}"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """As a kernel's. Each shape begins with "*outer", for the axes that broadcast."""
        from .operations import parameters_of

        return parameters_of(self)

    @property
    def __signature__(self) -> Signature:
        from inspect import Parameter, Signature

        keywords = "out", "stream"
        inputs = [name + "_" * (name in keywords) for name in self._names[: self.nin]]
        return Signature(
            [Parameter(name, Parameter.POSITIONAL_ONLY) for name in inputs]
            + [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in keywords]
        )

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, out: Any = None, stream: Any = None) -> Any: ...

    def _call(self, /, *args: Any, out: Any = None, stream: Any = None) -> Any:
        """A call with `out`, which the launcher takes only by position."""
        if out is not None:
            usual = type(out) is not tuple and len(args) == self.nin and self.nout == 1
            args = (*args, out) if usual else self._with_outputs(args, out)
        return self(*args) if stream is None else self(*args, stream=stream)

    def reduce(self, arr: Any, stream: Any = None) -> Any:
        """Combine the elements of a vector, in an order that suits an associative function."""
        return reducing.reduce(self, arr, None, None, reducing.NO_INITIAL, stream)

    def _with_outputs(self, args: tuple[Any, ...], out: Any) -> tuple[Any, ...]:
        outputs = out if type(out) is tuple else (out,)
        if len(args) > self.nin:
            raise TypeError(f"{self.__name__}(): outputs are given both by position and as 'out'.")
        if len(outputs) != self.nout:
            raise TypeError(
                f"{self.__name__}(): argument 'out' has {len(outputs)} array(s), but there are "
                f"{self.nout} outputs. Give a tuple, with None for those to allocate."
            )
        return (*args, *outputs) if len(args) == self.nin else args

    def _route(self, key: bytes, args: tuple[Any, ...]) -> routes.Route:
        given = self._operands(key, args)
        if any(each.kind == OTHER for each in given):
            return lambda args, stream: self(*self._converted(args, given), stream=stream)
        loop = self._choose(given)
        plan = Plan(self, loop, given)
        found = results.model_among(args, given)
        model, like, own = (0, None, None) if found is None else (found, args[found], given[found])
        sizes = dict(zip(loop.dtypes, loop.sizes, strict=True))
        makers = {
            at: results.maker(like, own, operands.packed(dtype, shape, sizes[dtype]))
            for at, (shape, dtype) in plan.new.items()
        }
        count = max(len(given) - 1, *makers, 0) + 1
        launchers = [
            routes.Launcher(self._kernel(step.kernel), step, self._block, count)
            for step in plan.steps
        ]
        finish = results.finisher(like, scalar=own is None)
        simple = len(launchers) == self.nout == 1 and count == len(given)
        route: routes.Route
        if simple and not (makers and finish):
            route = routes.direct(launchers[0], makers.get(self.nin), model)
        else:
            route = routes.general(launchers, makers, model, range(self.nin, len(given)), finish)
        self._keep(key, route)
        return route

    def _operands(self, key: bytes, args: tuple[Any, ...]) -> list[Operand]:
        """One for each input and output."""
        name, names = self.__name__, self._names
        if len(args) < self.nin:
            raise TypeError(f"{name}(): argument '{names[len(args)]}' is missing.")
        if len(args) > len(names):
            raise TypeError(
                f"{name}() takes {self.nin} input(s) and {self.nout} output(s), but "
                f"{len(args)} arguments were given."
            )
        given = operands.read(key) + [Operand(NOTHING)] * (len(names) - len(args))
        for at, each in enumerate(given):
            if each.kind in ((NOTHING,) if at < self.nin else (NUMBERS, OTHER)):
                raise self._no_array(at, args[at])
        return given

    def _no_array(self, at: int, value: object) -> TypeError:
        wanted = "a number or an array of numbers" if at < self.nin else "an array"
        return TypeError(
            f"{self.__name__}(): argument '{self._names[at]}' is of type {type(value).__name__}, "
            f"but must be {wanted}."
        )

    def _choose(self, given: list[Operand]) -> loops.Loop:
        types = tuple((each.kind, each.dtype) for each in given)
        if types not in self._choices:
            self._choices[types] = loops.choose(self.__name__, self._names, self._loops, given)
        return self._choices[types]

    def _converted(self, args: tuple[Any, ...], given: list[Operand]) -> list[Any]:
        """With NumPy's arrays for lists and the like, whose numbers adapt as scalars do."""
        values, given = list(args), given.copy()
        others = [at for at, each in enumerate(given) if each.kind == OTHER]
        for at in others:
            try:
                array = __import__("numpy").asarray(args[at])
            except (ImportError, ValueError, TypeError) as error:
                raise self._no_array(at, args[at]) from error
            if array.dtype.kind not in "biufcmM":
                raise self._no_array(at, args[at])
            typed = hasattr(args[at], "dtype")
            given[at] = Operand(ARRAY if typed else NUMBERS, str(array.dtype))
        dtypes = self._choose(given).dtypes
        for at in others:
            try:
                values[at] = __import__("numpy").asarray(args[at], dtypes[at])
            except OverflowError as error:
                subject = f"{self.__name__}(): argument '{self._names[at]}'"
                raise OverflowError(f"{subject} does not fit {dtypes[at]}: {error}") from None
        return values

    def _as_operation(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        from .operations import gradient_names

        return self, gradient_names(self, options)

    def _describe(self, inputs: Sequence[Any]) -> Description:
        from .operations import describe

        return describe(self, inputs)

    def _lower_for_jax(self, inputs: Sequence[Any], index: int, platform: str) -> list[Any]:
        from .jax_rules import lower

        return lower(self, index, inputs, platform)

    def _aligned_for_jax(self, *batch: Any) -> list[Any]:
        from .jax_rules import aligned

        return aligned(self, *batch)

    def __repr__(self) -> str:
        return f"<ufunc {self.__module__}.{self.__name__}({', '.join(self._names[: self.nin])})>"


class Reduction(_Operable):
    """A compiled `cuda.reduce`."""

    def __call__(
        self,
        arr: Any,
        size: int | None = None,
        res: Any = None,
        init: Any = 0,
        stream: Any = None,
        *,
        out: Any = None,
    ) -> Any:
        """Combine the first `size` elements of the vector `arr`, and `init`.

        The result goes to the first element of `res` or `out`, if one is given. `out` is returned.
        """
        if out is None:
            return reducing.reduce(self, arr, size, res, init, stream)
        if res is not None:
            raise TypeError(f"{self.__name__}(): give argument 'res' or 'out', and not both.")
        reducing.reduce(self, arr, size, out, init, stream)
        return out

    def _as_operation(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        from .operations import ReductionOperation

        return ReductionOperation(self), options

    def __repr__(self) -> str:
        return f"<reduction {self.__module__}.{self.__name__}>"


def from_entry(module: Module, entry: Entry) -> Function:
    return (Reduction if entry["ufunc"]["kind"] == "reduce" else Ufunc)(module, entry)
