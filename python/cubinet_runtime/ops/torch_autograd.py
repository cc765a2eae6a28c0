"""An operator's place in autograd: recording a call, and running the backward operator.

It does the work of `torch.library.register_autograd` in far fewer Python frames, which decide the
time of a small kernel.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from .gradients import Gradients
from .torch_schema import Schema

_BACKENDS = torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA
REGISTERED: set[str] = getattr(torch.library, "_impls", set())

# An operator's own pair, with its arguments spelled out: loops over them would cost more than a
# launch. Forward's arguments are a0, a1, ..., its results r0, r1, ..., and their gradients g0, ...
_FUNCTIONS = """
def pair(own, reverse, fixed):
    def forward(context, {arguments}, run=None):
        {results} = results = (run or own.call)({arguments})
        context.save_for_backward({tensors})
        {notes}
        return results

    def backward(context, {gradients}):
        needed = context.needs_input_grad
        if {lacking}:
            own._refuse_lacking(needed)
        if {absent}:
            return (None,) * len(needed)
        [{tensors}] = context.saved_tensors
        {made} = reverse.call({passed})
        return ({outgoing}, None)[:len(needed)]

    return forward, backward
"""


class Autograd:
    op: Any  # set when it is registered
    call: Callable[..., Any]  # the quickest way to call `op`
    rivals: tuple[str, ...]  # the names under which others would register their own functions

    def __init__(self, schema: Schema, run: Callable[..., Any]) -> None:
        self._schema, self._run = schema, run
        self.has_gradients = False
        # Compiled autograd traces `backward`, and takes no bound method.
        self._define(self._forward_alone, lambda *_: self._refuse())

    def _define(self, forward: Callable[..., Any], backward: Callable[..., Any]) -> None:
        """The function takes all the operator's arguments, and then perhaps what runs it."""
        members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type("Kernel", (torch.autograd.Function,), members)
        function._backward_cls.apply = backward  # the inherited one only looks that up
        # Function.apply adds only the way into torch.func, which the dispatcher has taken by now.
        base: Any = super(torch.autograd.Function, function)
        self.record = base.apply
        # From PyTorch 2.14 on, that too takes the way in, unless the class is of this kind.
        single: Any = type("Kernel", (torch.autograd.function._SingleLevelFunction,), members)
        self._record_in_level = single.apply

    def differentiate(self, gradients: Gradients, reverse: Schema, backward: "Autograd") -> None:
        schema = self._schema
        if lists := [each for each in schema.arguments if each.type.startswith("Tensor[")]:
            raise TypeError(
                f"argument '{lists[0].parameter.name}' is a tuple of arrays, so the operator "
                "cannot have a `backward`."
            )
        inputs = [at for at, each in enumerate(schema.parameters) if not each.output]
        own = [at for at, each in enumerate(reverse.parameters) if not each.output]
        places = {each.position: at for at, each in enumerate(schema.arguments)}
        fixed: list[object] = []
        passed, tensors, numbers, incoming = [], [], [], set()
        for argument in reverse.arguments:
            role, at = gradients.sources[own.index(argument.position)]
            source = schema.parameters[inputs[at]] if role == "input" else argument.parameter
            if role == "gradient":
                incoming.add(at)
                passed.append(f"g{at}.contiguous()")  # that of a sum is broadcast
            elif role == "output":
                passed.append(f"r{at}")
                tensors.append(passed[-1])
            elif role != "input" or inputs[at] not in places:
                passed.append(f"fixed[{len(fixed)}]")
                fixed.append(None if source.kinds == {"none"} else source.default)
            elif "array" in source.kinds:
                passed.append(f"a{places[inputs[at]]}")
                tensors.append(passed[-1])
            else:
                numbers.append(f"a{places[inputs[at]]}")
                passed.append(f"context.{numbers[-1]}")
        notes = [f"context.{each} = {each}" for each in numbers]
        if constant := [f"r{at}" for at in range(len(schema.outputs)) if at not in incoming]:
            notes.append(f"context.mark_non_differentiable({', '.join(constant)})")
        if len(incoming) == 1:  # or each other output would get a tensor of zeros
            notes.append("context.set_materialize_grads(False)")
        # Autograd casts each gradient to the dtype of its input.
        outgoing = {
            places[inputs[target]]: f"m{at} if needed[{places[inputs[target]]}] else None"
            for at, target in enumerate(gradients.results)
            if target is not None
        }
        self._lacking = [at for at in range(len(places)) if at not in outgoing]
        text = _FUNCTIONS.format(
            arguments=_numbered("a", len(places)),
            results=_numbered("r", len(schema.outputs)),
            gradients=_numbered("g", len(schema.outputs)),
            made=_numbered("m", len(reverse.outputs)),
            tensors=", ".join(tensors),
            notes="; ".join(notes),
            lacking=" or ".join(f"needed[{at}]" for at in self._lacking) or False,
            absent=" or ".join(f"g{at} is None" for at in incoming) or False,
            passed=", ".join(passed),
            outgoing=", ".join(outgoing.get(at, "None") for at in range(len(places))),
        )
        defined: dict[str, Any] = {}  # compiled autograd needs the globals to be a module's
        exec(compile(text, "<cubinet's autograd>", "exec"), globals(), defined)
        self.has_gradients = True
        self._define(*defined["pair"](self, backward, tuple(fixed)))

    def dispatched(self, keys: Any, *args: Any) -> Any:
        """The dispatcher's function for autograd's keys."""
        keys &= torch._C._after_autograd_keyset
        needs_gradient = torch.is_grad_enabled() and _requires_gradient(args)
        if not needs_gradient and not _has_tangent(args):
            return self._below(keys, *args)
        if self._schema.mutates:
            raise RuntimeError(
                f"{self.op.name()} writes an argument, so it has no gradient, but a tensor needs "
                "one. Pass its detach(), or call the operator under torch.no_grad()."
            )
        args = self._schema.complete(args)
        if not torch._C._are_functorch_transforms_active():
            return self.record(*args, partial(self._below, keys))
        with torch._functorch.utils.enable_single_level_autograd_function():
            return self._record_in_level(*args, partial(self._below_level, keys))

    def _below(self, keys: Any, *args: Any) -> Any:
        if keys.highestPriorityTypeId() in _BACKENDS and REGISTERED.isdisjoint(self.rivals):
            return self._run(*args)
        with torch._C._AutoDispatchBelowAutograd():
            return self.op.redispatch(keys, *args)

    def _below_level(self, keys: Any, *args: Any) -> Any:
        """A Function turns gradients off, but the outer levels of torch.func still need them."""
        with torch.enable_grad(), torch.autograd.forward_ad._set_fwd_grad_enabled(True):
            return self._below(keys, *args)

    def _forward_alone(self, _: Any, *args: Any) -> Any:
        return args[-1](*args[:-1])

    def _refuse(self) -> None:
        raise RuntimeError(
            f"{self.op.name()} has no gradient. torch_op takes the kernel for one as `backward`, "
            "and that kernel has none of its own."
        )

    def _refuse_lacking(self, needed: tuple[bool, ...]) -> None:
        name = next(self._schema.arguments[at].parameter.name for at in self._lacking if needed[at])
        raise RuntimeError(
            f"argument '{name}' of {self.op.name()} needs a gradient, but the backward "
            f"kernel has no output 'grad_{name}'. Pass its detach()."
        )


def _numbered(letter: str, count: int) -> str:
    return ", ".join(f"{letter}{at}" for at in range(count)) or "_"


def _requires_gradient(values: Sequence[Any]) -> bool:
    for each in values:
        if (
            _requires_gradient(each)
            if isinstance(each, list)
            else getattr(each, "requires_grad", 0)
        ):
            return True
    return False


def _has_tangent(args: tuple[Any, ...]) -> bool:
    """Forward gradients must meet the Function, which refuses them, or they would count as zero."""
    forward = torch.autograd.forward_ad
    return forward._current_level >= 0 and any(
        isinstance(each, torch.Tensor) and forward.unpack_dual(each).tangent is not None
        for each in args
    )
