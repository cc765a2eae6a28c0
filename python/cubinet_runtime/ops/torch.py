"""Register a kernel, or anything else that is an `Operation`, as an operator of PyTorch.

The dispatcher gets a function for each of its keys: the launch and the fake kernel from here, and
autograd, autocast and vmap from the files beside this one. None of them needs PyTorch's C++
interface, so one wheel serves every release.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from itertools import combinations
from threading import RLock
from typing import Any

import torch

from .. import _native, elements
from . import torch_autocast, torch_buffers, torch_vmap
from .description import Array, Description, Operation, Scalar, describe
from .gradients import match
from .torch_autograd import REGISTERED, Autograd
from .torch_schema import Schema, as_tuple, packed

# By name: what was asked for, and the operator, whose registrations last as long as it does.
_registered: dict[str, tuple[tuple[object, ...], "Operator"]] = {}
_registering = RLock()
_RIVAL_KEYS = "CPU", "CUDA", "Autograd", "AutogradCPU", "AutogradCUDA"


def torch_op(
    operation: Operation,
    name: str,
    *,
    backward: Operation | None = None,
    names: Mapping[str, str | None] | None = None,
    autocast: Any = None,
) -> Any:
    """`Kernel.torch_op`, which has the documentation."""
    if not hasattr(torch.library, "register_vmap"):
        raise RuntimeError(f"torch_op needs PyTorch 2.5 or later, and this is {torch.__version__}.")
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f'an operator\'s name has the form "mylib::name", unlike {name!r}.')
    if names and backward is None:
        raise ValueError("`names` matches the arguments of `backward`, which is not given.")
    request = operation, backward, dict(names or {}), autocast
    with _registering:
        if name in _registered:
            if _registered[name][0] != request:
                raise ValueError(f"the operator {name} exists already. Choose another name.")
            return _registered[name][1].op
        # All that can be refused comes before anything is registered.
        operator = Operator(operation)
        casts = torch_autocast.rule(operation.__name__, operator.schema, autocast)
        if backward is not None:
            gradients, reverse = match(operation, backward, names), Operator(backward)
            operator.autograd.differentiate(gradients, reverse.schema, reverse.autograd)
        operator.register(name, casts)
        if backward is not None:
            reverse.register(name.replace("::", "::_") + "_backward", None)
            operator.reverse = reverse
        _registered[name] = request, operator
    return operator.op


class Operator:
    op: Any  # PyTorch's OpOverload
    reverse: "Operator | None" = None

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.schema = Schema(operation)
        self.autograd = Autograd(self.schema, self.run)
        self._is_kernel = isinstance(operation, _native.KernelBase)
        self._attempt: Any = None
        entry = getattr(operation, "_entry", {})
        if self._is_kernel and not (entry["over"] or "grid" in entry):
            raise TypeError(
                f"{operation.__name__}() cannot be an operator: nothing sizes its launch. Declare "
                "`over` or `grid` for it."
            )

    def register(self, name: str, casts: torch_autocast.Rule | None) -> None:
        space, own = name.split("::")
        library = self._library = torch.library.Library(space, "FRAGMENT")
        library.define(f"{own}{self.schema}", tags=(torch.Tag.pt2_compliant_tag,))
        op = self.op = self.autograd.op = getattr(getattr(torch.ops, space), own).default
        self.autograd.call = op
        # What PyTorch notes when someone registers a launch or a gradient of their own.
        self.autograd.rivals = tuple(f"{space}/{own}/{key}" for key in _RIVAL_KEYS)
        if self._is_kernel and _results_ignore_strides(self.schema):
            self._add_short_cuts()  # first, since they change the operator's hash
        library.impl(own, self.run, "CompositeExplicitAutograd")
        library.impl(own, self.autograd.dispatched, "Autograd", with_keyset=True)
        REGISTERED.discard(f"{space}/{own}/Autograd")  # ours is no rival
        torch.library.register_fake(name, self.fake, lib=library)
        mapping = torch_vmap.Rule(op, self.schema, self._describe, self.fake)
        torch.library.register_vmap(name, mapping, lib=library)
        if casts:
            casts.register(library, own, op)

    def _add_short_cuts(self) -> None:
        """See native/binding/operators.c. An operator and its packet call whatever `_op` is."""
        schema = self.schema
        calls = partial(
            self._calls,
            tuple(each.position for each in schema.arguments),
            schema.letters,
            self.autograd.record if self.autograd.has_gradients else None,
        )
        self._attempt = calls(None)[0]
        if not elements.is_tested_torch():
            return
        _divert(self.op, calls)
        self.autograd.call = self.op._op
        if torch_buffers.suits(schema):
            twin = torch_buffers.Twin(self.op, schema, self.fake, self.autograd.rivals)
            twin.define(self._library)
            calls = partial(self._calls, twin.positions, twin.letters, None)
            twin.attempt = calls(None)[0]
            _divert(twin.op, calls)
            twin.register(self._library)

    def _calls(
        self, positions: tuple[int, ...], letters: str, record: Any, dispatch: Any
    ) -> tuple[Any, Any]:
        switches = (
            (vars(torch.autograd.profiler), "_is_profiler_enabled", False),
            (vars(torch.autograd.forward_ad), "_current_level", -1),
            *((REGISTERED, each) for each in self.autograd.rivals),
        )
        return _native.make_operator(
            self.operation,
            positions,
            letters.encode(),
            dispatch,
            record,
            torch.is_grad_enabled,
            torch._C._is_torch_function_mode_enabled if elements.is_tested_torch() else None,
            switches,
            self.schema.defaults,
        )

    def run(self, *args: Any) -> Any:
        """Launch. Unlike a plain launch, an operator takes any strides, and copies if it must."""
        schema = self.schema
        args = schema.complete(args)
        if self._attempt:
            results = self._attempt(*args)
            if results is NotImplemented and not schema.mutates:
                results = self._attempt(*[packed(each, "C") for each in args])
            if results is not NotImplemented:
                return results
        with torch.no_grad():
            if self._is_kernel:
                return self._run_as_described(args)
            made = as_tuple(self.operation(*schema.spread(args)))
            return schema.results([each.contiguous() for each in made])

    def _run_as_described(self, args: tuple[Any, ...]) -> Any:
        description = self._describe(args)
        given, outputs = self.schema.spread(args), self._allocate(description, args)
        passed = [
            outputs[each.name] if each.output else packed(value, description.layouts.get(each.name))
            for each, value in zip(self.schema.parameters, given, strict=True)
        ]
        for each in self.schema.outputs:
            if each.zeroed:
                outputs[each.name].zero_()
        results = self.operation(*passed)
        for each, own, copy in zip(self.schema.parameters, given, passed, strict=True):
            if each.name in description.written:
                for target, source in zip(as_tuple(own), as_tuple(copy), strict=True):
                    if target is not source:
                        target.copy_(source)
        return results

    def fake(self, *args: Any) -> Any:
        args = self.schema.complete(args)
        return self.schema.results(list(self._allocate(self._describe(args), args).values()))

    def _describe(self, args: tuple[Any, ...]) -> Description:
        values = zip(self.schema.parameters, self.schema.spread(args), strict=True)
        inputs = [_abstract(value) for each, value in values if not each.output]
        if self._is_kernel:
            return describe(self.operation, inputs, _equal)  # type: ignore[arg-type]
        return self.operation._describe(inputs)

    def _allocate(self, description: Description, args: tuple[Any, ...]) -> dict[str, Any]:
        (first, like), *others = (
            (each.parameter.name, member)
            for each, value in zip(self.schema.arguments, args, strict=True)
            for member in as_tuple(value)
            if isinstance(member, torch.Tensor)
        )
        subject = f"{self.operation.__name__}(): argument"
        for name, tensor in others:
            if tensor.device != like.device:
                raise ValueError(
                    f"{subject} '{first}' is on {like.device}, but '{name}' is on {tensor.device}."
                )
        made = {}
        for name, (shape, dtype) in description.outputs.items():
            if not hasattr(torch, dtype):
                raise TypeError(f"{subject} '{name}' is of {dtype}, which PyTorch does not have.")
            if description.layouts.get(name) == "F":
                strides = [1]
                for extent in shape[:-1]:
                    strides.append(strides[-1] * torch.sym_max(extent, 1))
                made[name] = like.new_empty_strided(shape, strides, dtype=getattr(torch, dtype))
            else:
                made[name] = like.new_empty(shape, dtype=getattr(torch, dtype))
        return made


def _divert(op: Any, calls: Callable[[Any], tuple[Any, Any]]) -> None:
    """Put the short cut before the dispatcher, for an operator and for its packet."""
    packet = op.overloadpacket
    for each in op, packet:
        each._op = calls(each._op)[1]
        each._op.__module__ = each.__module__
    # torch.compile's code calls the operator, whose own method only passes the call on.
    members = {"__call__": staticmethod(op._op), "__signature__": signature(op)}
    op.__class__ = type("OpOverload", (type(op),), members)
    torch.jit._builtins._register_builtin(packet._op, op.name())  # for TorchScript


def _results_ignore_strides(schema: Schema) -> bool:
    """Whether a launch gives what the fake kernel says, which takes all inputs as contiguous."""
    signatures = list(zip(*(each.types for each in schema.parameters), strict=True))
    if any("[::1," in text for types in signatures for text in types):
        return False
    inputs = [each.position for each in schema.arguments]
    arrays = [each.position for each in schema.arguments if each.type.startswith("Tensor")]
    outputs = [at for at, each in enumerate(schema.parameters) if each.output]

    def loose(types: tuple[str, ...], positions: list[int]) -> tuple[str, ...]:
        return tuple(types[at].replace("::1]", ":]") for at in positions)

    groups: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for types in signatures:
        groups.setdefault(loose(types, arrays), []).append(types)
    # Strides outweigh the types of numbers, so they can also choose between signatures for those.
    return all(
        loose(one, outputs) == loose(other, outputs)
        for group in groups.values()
        for one, other in combinations(group, 2)
        if loose(one, inputs) == loose(other, inputs) or any(one[at] != other[at] for at in arrays)
    )


def _abstract(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return Array(tuple(value.shape), str(value.dtype).removeprefix("torch."))
    if isinstance(value, torch.SymInt):
        return Scalar("int64", value)
    if isinstance(value, torch.SymFloat | torch.SymBool):
        return Scalar("float64" if isinstance(value, torch.SymFloat) else "bool")
    return tuple(map(_abstract, value)) if isinstance(value, tuple) else value


def _equal(first: Any, second: Any) -> bool:
    """An extent that depends on data cannot be compared yet, so it is checked when it runs."""
    same = first == second
    if isinstance(same, torch.SymBool) and not same.node.has_hint():
        torch._check(same)
        return True
    return bool(same)
