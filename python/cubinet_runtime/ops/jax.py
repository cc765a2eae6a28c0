"""Make a function of JAX arrays from a kernel, which works under jit, grad and vmap."""

import inspect
import operator
from collections.abc import Mapping
from typing import Any

from . import gradients, jax_lowering, jax_primitive
from .description import Operation, bind, inputs_of, outputs_of
from .jax_calls import Backward, Call, split
from .xla import Config

_DECLARED = Config()


class JaxOp:
    """A kernel as a pure function: `op(...)`, `op[grid, block](...)` or `op.forall(n)(...)`.

    It returns the outputs, and then the new value of each other argument that the kernel writes.
    """

    def __init__(self, operation: Operation, backward: Backward | None, config: Config) -> None:
        self._operation, self._backward, self._config = operation, backward, config
        inputs = inputs_of(operation)
        self._outputs = len(outputs_of(operation))
        self._written = [at for at, each in enumerate(inputs) if each.written]
        self._inputs = len(inputs)
        self._sized = config.rank > 0 or _is_sized(operation)
        self.__name__ = self.__qualname__ = operation.__name__
        self.__doc__ = operation.__doc__
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(each.name, kind, default=each.default) for each in inputs]
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._sized:
            raise ValueError(
                f"{self.__name__}(): the launch has no size. Write op[grid, block](...) or "
                "op.forall(n)(...), or declare `over` or `grid` for the kernel."
            )
        whole = len(args) == self._inputs and not kwargs
        inputs, operands = split(args if whole else bind(self._operation, args, kwargs))
        call = Call(self._operation, self._backward, self._config, inputs)
        results = jax_primitive.launch(call, *operands)
        if self._written:
            for index, new in zip(call.updated(operands), results[self._outputs :], strict=True):
                operands[index] = new
            after = call.joined(operands)
            results = [*results[: self._outputs], *(after[at] for at in self._written)]
        return results[0] if len(results) == 1 else tuple(results)

    def __getitem__(self, config: Any) -> "JaxOp":
        self._kernel()[config]  # refuses what a plain launch would
        grid, block, stream, shared = (*config, 0, 0)[:4]
        return self._configured(Config(3, True, _sizes(grid), _sizes(block)), stream, shared)

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> "JaxOp":
        """Configure a launch with at least `ntasks` threads, in blocks sized by occupancy."""
        self._kernel().forall(ntasks, tpb, stream, sharedmem)
        block = _sizes(tpb) if tpb else _DECLARED.block
        return self._configured(Config(1, False, _sizes(ntasks), block), stream, sharedmem)

    def _kernel(self) -> Any:
        if not hasattr(self._operation, "forall"):
            raise TypeError(f"{self.__name__}() sizes its own launches.")
        return self._operation

    def _configured(self, config: Config, stream: Any, shared: int) -> "JaxOp":
        if stream not in (0, None):
            raise ValueError(f"{self.__name__}(): a JAX op runs on XLA's stream, so give 0.")
        config = config._replace(shared=operator.index(shared))
        return JaxOp(self._operation, self._backward, config)

    def __repr__(self) -> str:
        return f"<JAX op of {self._operation!r}>"


def _sizes(given: Any) -> tuple[int, ...]:
    sizes = given if isinstance(given, (tuple, list)) else [given]
    return (*(min(operator.index(each), 2**63 - 1) for each in sizes), 1, 1)[:3]


def _is_sized(operation: Any) -> bool:
    return any(map(operation._entry.get, ("over", "grid", "ufunc")))


def jax_op(
    operation: Operation,
    backward: Operation | None = None,
    names: Mapping[str, str | None] | None = None,
) -> JaxOp:
    name = operation.__name__
    if not any(each.output or each.written for each in operation.parameters):
        raise ValueError(f"{name}() writes no array, so as a JAX op it would have no result.")
    if backward is None and names:
        raise ValueError(f"{name}(): `names` is about a `backward` kernel, but none is given.")
    matched = None
    if backward is not None:
        matched = Backward(backward, gradients.match(operation, backward, names))
        if not _is_sized(backward):
            raise ValueError(
                f"{backward.__name__}() must declare `over` or `grid` to be a backward kernel."
            )
    for each in filter(None, (operation, backward)):
        for kernel in each._all_kernels() if hasattr(each, "_all_kernels") else [each]:
            jax_lowering.register(kernel)
    return JaxOp(operation, matched, _DECLARED)
