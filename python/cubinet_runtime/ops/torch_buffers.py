"""An operator's twin, which writes its results into buffers that `torch.compile` provides.

    y, rstd = rms(x, w, eps)   ->   y, rstd = empty(...), empty(...); _into_rms(x, w, eps, y, rstd)

Inductor then plans and reuses those buffers, and need not check them after each call. The exchange
happens where `triton_op` makes its own: below autograd and vmap, and not in an exported program.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode

from .torch_autograd import REGISTERED
from .torch_schema import Schema, as_tuple, packed

_PLAIN = torch.Tensor, FakeTensor, FunctionalTensor


def suits(schema: Schema) -> bool:
    """Whether the operator only makes results, from arguments that the short cut takes."""
    return not schema.mutates and "-" not in schema.letters


class Twin:
    attempt: Callable[..., Any]  # set with its short cuts

    def __init__(
        self, original: Any, schema: Schema, fake: Callable[..., Any], rivals: tuple[str, ...]
    ) -> None:
        self._original, self._schema, self._fake, self._rivals = original, schema, fake, rivals
        self.positions = (
            *(each.position for each in schema.arguments),
            *map(schema.parameters.index, schema.outputs),
        )
        self.letters = schema.letters + "O" * len(schema.outputs)

    def define(self, library: Any) -> None:
        inputs = [f"{each.type} a{at}" for at, each in enumerate(self._schema.arguments)]
        outputs = [f"Tensor(r{at}!) r{at}" for at in range(len(self._schema.outputs))]
        name = "_into_" + self._original.name().partition("::")[2]
        library.define(
            f"{name}({', '.join(inputs + outputs)}) -> ()", tags=(torch.Tag.pt2_compliant_tag,)
        )
        self.op = getattr(getattr(torch.ops, library.ns), name).default

    def register(self, library: Any) -> None:
        library.impl(self.op, self._run, "CompositeExplicitAutograd")
        torch.library.register_fake(self.op, lambda *_: None, lib=library)
        torch.library.register_torch_dispatch(
            self._original, FunctionalTensorMode, self._exchange, lib=library
        )

    def _exchange(self, mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if (
            torch._functorch.config.decompose_custom_triton_ops  # torch.export turns it off
            and all(each in _PLAIN for each in types)
            and REGISTERED.isdisjoint(self._rivals)
        ):
            with mode:
                models = as_tuple(self._fake(*args))
                if _inductor_takes(args, models):
                    # Equal calls of new_empty would be merged, and their one buffer copied.
                    buffers = [torch.empty(m.shape, dtype=m.dtype, device=m.device) for m in models]
                    self.op(*self._schema.complete(tuple(args)), *buffers)
                    return self._schema.results(buffers)
        return mode.__torch_dispatch__(op, types, args, kwargs)

    def _run(self, *args: Any) -> None:
        count = len(self._schema.arguments)
        inputs, buffers = args[:count], args[count:]
        if REGISTERED.isdisjoint(self._rivals) and (
            self.attempt(*args) is None
            or self.attempt(*(packed(each, "C") for each in inputs), *buffers) is None
        ):
            return
        # The operator itself knows the other ways, and the errors.
        for buffer, result in zip(buffers, as_tuple(self._original(*inputs)), strict=True):
            if (buffer.shape, buffer.dtype) != (result.shape, result.dtype):
                raise RuntimeError(
                    f"{self._original.name()} gave {result.dtype} of shape {tuple(result.shape)}, "
                    f"but the compiled code expects {buffer.dtype} of shape {tuple(buffer.shape)}. "
                    "If the kernel has changed, clear the cache of torch.compile."
                )
            buffer.copy_(result)


def _inductor_takes(args: Any, results: tuple[Any, ...]) -> bool:
    """It fills a scalar buffer with a kernel, and fails on a twin that has a complex tensor."""
    tensors = (each for each in (*args, *results) if isinstance(each, torch.Tensor))
    return all(each.ndim for each in results) and not any(each.is_complex() for each in tensors)
