"""An operator's place in autograd: recording a call, and running the backward operator.

It does the work of `torch.library.register_autograd` in far fewer Python frames, which decide the
time of a small kernel.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import torch

from .gradients import Gradients
from .torch_schema import Schema

_BACKENDS = torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA
REGISTERED: set[str] = getattr(torch.library, "_impls", set())


class Autograd:
    op: Any  # set when it is registered
    call: Callable[..., Any]  # the quickest way to call `op`
    rivals: tuple[str, ...]  # the names under which others would register their own functions

    def __init__(self, schema: Schema, run: Callable[..., Any]) -> None:
        self._schema, self._run = schema, run
        self.has_gradients = False
        self._define(self._forward_alone, self._refuse)

    def _define(self, forward: Callable[..., Any], backward: Callable[..., Any]) -> None:
        """The function takes all the operator's arguments, and then perhaps what runs it."""
        members = {
            "forward": staticmethod(forward),
            # Compiled autograd traces this, and takes no bound method.
            "backward": staticmethod(lambda *args: backward(*args)),
        }
        function: Any = type("Kernel", (torch.autograd.Function,), members)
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
        # Where each argument of backward comes from: a group, and a place among the values of that.
        # Tensors are among forward's arguments and then its results, and numbers among the first.
        found: list[tuple[str, Any]] = []
        for argument in reverse.arguments:
            role, at = gradients.sources[own.index(argument.position)]
            source = schema.parameters[inputs[at]] if role == "input" else argument.parameter
            if role == "gradient":
                found.append(("gradient", at))
            elif role == "output":
                found.append(("tensor", len(places) + at))
            elif role == "input" and inputs[at] in places:
                found.append(
                    ("tensor" if "array" in source.kinds else "number", places[inputs[at]])
                )
            else:
                found.append(("fixed", None if source.kinds == {"none"} else source.default))
        groups = ["gradient", "tensor", "number", "fixed"]
        incoming, tensors, numbers, fixed = ([v for g, v in found if g == each] for each in groups)
        slots = sorted(range(len(found)), key=lambda slot: groups.index(found[slot][0]))
        self._incoming, self._tensors, self._numbers = map(_picker, (incoming, tensors, numbers))
        self._fixed = tuple(fixed)
        self._in_order = _picker([slots.index(slot) for slot in range(len(found))])
        self._outgoing = [
            (at, places[inputs[target]])
            for at, target in enumerate(gradients.results)
            if target is not None
        ]
        self._constant = _picker([at for at in range(len(schema.outputs)) if at not in incoming])
        self._has_one_gradient = len(set(incoming)) == 1
        self._lacking = set(places.values()) - {target for _, target in self._outgoing}
        self._reverse = backward
        self.has_gradients = True
        self._define(self._forward, self._backward)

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

    def _refuse(self, *_: Any) -> None:
        raise RuntimeError(
            f"{self.op.name()} has no gradient. torch_op takes the kernel for one as `backward`, "
            "and that kernel has none of its own."
        )

    def _forward(self, context: Any, *args: Any) -> Any:
        run = self.call
        if type(args[-1]) is partial:
            run, args = args[-1], args[:-1]
        results = run(*args)
        outputs = results if type(results) is tuple else (results,)
        context.save_for_backward(*self._tensors(args + outputs))
        context.numbers = self._numbers(args)
        if constant := self._constant(outputs):
            context.mark_non_differentiable(*constant)
        if self._has_one_gradient:  # or each other output would get a tensor of zeros
            context.set_materialize_grads(False)
        return results

    def _backward(self, context: Any, *incoming: Any) -> tuple[Any, ...]:
        """Autograd casts each gradient to the dtype of its input."""
        needed = context.needs_input_grad
        outgoing = [None] * len(needed)
        for at in self._lacking:
            if needed[at]:
                name = self._schema.arguments[at].parameter.name
                raise RuntimeError(
                    f"argument '{name}' of {self.op.name()} needs a gradient, but the backward "
                    f"kernel has no output 'grad_{name}'. Pass its detach()."
                )
        given = []
        for gradient in self._incoming(incoming):
            if gradient is None:
                return tuple(outgoing)
            given.append(gradient.contiguous())  # that of a sum is broadcast
        values = (*given, *context.saved_tensors, *context.numbers, *self._fixed)
        results = self._reverse.call(*self._in_order(values))
        results = results if type(results) is tuple else (results,)
        for at, target in self._outgoing:
            if needed[target]:
                outgoing[target] = results[at]
        return tuple(outgoing)


def _picker(places: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """A function that takes those members of a tuple, with no Python frame."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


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
