"""The JAX primitive behind every op, with its rules for jit, vmap and grad.

`jax.custom_vjp` would be shorter, but under `grad(vmap(op))` it runs backward once for each
member of the batch. Here vmap first makes one larger call, and that is what is differentiated.
"""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import NamedSharding, PartitionSpec

from . import jax_lowering
from .description import common_star, inputs_of, outputs_of, star_of
from .jax_calls import OPERAND, Call, split
from .xla import Config

# Its results are the outputs, and then the operands that are updated.
_launch = Primitive("cubinet")
# The linear map from a launch's input tangents to its output tangents. Only its transpose runs.
_tangents = Primitive("cubinet_tangents")
_launch.multiple_results = _tangents.multiple_results = True


def _bind(call: Call, *operands: Any) -> Any:
    return _launch.bind(*_placed_alike(operands), call=call)


launch: Any = jax.jit(_bind, static_argnums=0, inline=True)
# For `_run`, which `launch` may call: a jitted function must not enter itself.
_alone: Any = jax.jit(functools.partial(_bind), static_argnums=0)


def _run(*operands: Any, call: Call) -> Any:
    """The call outside any program. JAX also comes here to find where a NaN first appears."""
    checks = {"nan": jax.config.jax_debug_nans, "inf": jax.config.jax_debug_infs}
    with jax.disable_jit(False), jax.debug_nans(False), jax.debug_infs(False):
        results = _alone(call, *operands)
        for name in (name for name, wanted in checks.items() if wanted):
            if any(getattr(jnp, f"is{name}")(each).any() for each in results):
                raise FloatingPointError(f"invalid value ({name}) encountered in {call!r}")
    return results


def _varying(array: Any) -> frozenset[Any]:
    """The axes of a `shard_map` along which the array differs."""
    kind = jax.typeof(array)
    axes = kind.mat.varying if hasattr(kind, "mat") else getattr(kind, "vma", ())
    return frozenset(axes)


def _placed_alike(operands: Sequence[Any]) -> list[Any]:
    """Gather explicitly sharded operands, and make all vary alike. JAX undoes it for gradients."""
    axes = frozenset[Any]().union(*map(_varying, operands))
    placed = []
    for each in operands:
        if any(jax.typeof(each).sharding.spec):
            whole = NamedSharding(jax.typeof(each).sharding.mesh, PartitionSpec())
            each = jax.sharding.reshard(each, whole)
        missing = tuple(sorted(axes - _varying(each), key=str))
        placed.append(jax.lax.pcast(each, missing, to="varying") if missing else each)
    return placed


def _result_types(*operands: Any, call: Call) -> list[Any]:
    outputs = call.describe(operands).outputs.values()
    model = next((each for each in operands if not each.sharding.mesh.empty), None)

    def array(shape: tuple[int, ...], dtype: Any) -> Any:
        if model is None:
            return jax.core.ShapedArray(shape, jnp.dtype(dtype))
        whole = NamedSharding(model.sharding.mesh, PartitionSpec())
        return model.update(shape=shape, dtype=jnp.dtype(dtype), weak_type=False, sharding=whole)

    updated = [operands[index] for index in call.updated(operands)]
    return [array(each.shape, each.dtype) for each in [*outputs, *updated]]


def _lower(platform: str, *operands: Any, call: Call) -> list[Any]:
    inputs, description = call.joined(operands), call.describe(operands)
    operation: Any = call.operation
    if own := getattr(operation, "_lower_for_jax", None):  # a ufunc or a reduction
        return list(own(inputs, description.signature, platform))
    return jax_lowering.lower_kernel(operation, call.config, inputs, description, platform)


def _batch(operands: Sequence[Any], axes: Sequence[int | None], *, call: Call) -> tuple[Any, Any]:
    mapped = {
        index: jnp.moveaxis(operands[index], axis, 0)
        for index, axis in enumerate(axes)
        if axis is not None
    }
    size = next(iter(mapped.values())).shape[0]

    def one(members: dict[int, Any]) -> Any:
        return _bind(call, *(members.get(index, each) for index, each in enumerate(operands)))

    # The members' own shapes are checked first: an axis too few could pass for a batch axis.
    like = {i: jax.ShapeDtypeStruct(each.shape[1:], each.dtype) for i, each in mapped.items()}
    members = [like.get(index, each) for index, each in enumerate(operands)]
    call.describe(members)
    starred = _with_batch_axes(call, members)
    if aligned := getattr(call.operation, "_aligned_for_jax", None):  # a ufunc, which broadcasts
        results = _bind(call, *aligned(operands, [s.input for s in call.slots(members)], mapped))
    elif starred >= mapped.keys():
        rest = starred - mapped.keys()
        results = one(mapped | {i: jax.lax.broadcast(operands[i], (size,)) for i in rest})
    else:
        results = jax.lax.map(one, mapped)
    return results, [0] * len(results)


def _with_batch_axes(call: Call, operands: Sequence[Any]) -> set[int]:
    """The operands that can take one more leading axis, so that every result gains it too."""
    star = common_star(call.operation.parameters)
    if star is None or call.config != Config():
        return set()
    slots = enumerate(call.slots(operands))
    return {index for index, slot in slots if star_of(slot.parameter) == star}


def _differentiate(operands: Sequence[Any], tangents: Sequence[Any], *, call: Call) -> Any:
    results = _launch.bind(*operands, call=call)
    types = [jax.typeof(each).to_tangent_aval() for each in results]
    answer = [ad.Zero(each) for each in types]
    moving = [
        index
        for index, each in enumerate(tangents)
        if not isinstance(each, ad.Zero) and each.dtype != jax.dtypes.float0
    ]
    if not moving:
        return results, answer
    name, slots = call.operation.__name__, call.slots(operands)
    if call.backward is None:
        raise TypeError(f"{name}() has no gradient. Give jax_op() a `backward` kernel.")
    backward, (sources, targets) = call.backward
    for slot in (slots[index] for index in moving):
        if slot.input not in targets or call.inputs[slot.input] is not OPERAND:
            raise TypeError(
                f"{name}(): {backward.__name__}() gives no gradient for argument "
                f"'{slot.parameter.name}'. If none is wanted, use jax.lax.stop_gradient."
            )

    # Backward's call. What it takes of forward is saved, and each gradient has a stand-in so far.
    known = {
        "input": call.joined(operands),
        "output": results,
        "gradient": results,
        "default": [each.default for each in inputs_of(backward)],
    }
    inputs, taken = split([known[role][at] for role, at in sources])
    reverse = Call(backward, None, Config(), inputs)
    roles = [sources[slot.input] for slot in reverse.slots(taken)]
    incoming = tuple(at if role == "gradient" else None for role, at in roles)
    saved = [each for each, at in zip(taken, incoming, strict=True) if at is None]
    outputs = tuple(at for at in dict.fromkeys(incoming) if at is not None)
    outgoing = tuple(targets.index(slots[index].input) for index in moving)
    made = list(reverse.describe(taken).outputs.values())
    for index, at in zip(moving, outgoing, strict=True):
        shape, own = made[at].shape, operands[index].shape
        if shape != own and not (hasattr(backward, "nin") and _repeats(shape, own)):
            raise ValueError(
                f"{backward.__name__}(): '{outputs_of(backward)[at].name}' has the shape "
                f"{made[at].shape}, but argument '{slots[index].parameter.name}' of {name}() has "
                f"{operands[index].shape}."
            )
    found = _tangents.bind(
        *saved,
        *(tangents[index] for index in moving),
        name=name,
        call=reverse,
        types=tuple(types[at] for at in outputs),
        incoming=tuple(None if at is None else outputs.index(at) for at in incoming),
        outgoing=outgoing,
    )
    for at, tangent in zip(outputs, found, strict=True):
        answer[at] = tangent
    return results, answer


def _transpose(
    cotangents: Sequence[Any],
    *arguments: Any,
    call: Call,
    incoming: Sequence[int | None],  # for each operand of backward: a cotangent, or None if saved
    outgoing: Sequence[int],  # for each tangent: the output of backward that is its gradient
    **_: Any,
) -> list[Any]:
    saved, tangents = iter(arguments), arguments[-len(outgoing) :]
    # A backward kernel follows PyTorch, whose complex gradients are the conjugates of JAX's.
    given = [jnp.conj(ad.instantiate_zeros(each)) for each in cotangents]
    made = launch(call, *(next(saved) if at is None else given[at] for at in incoming))
    gradients = [
        _summed(jnp.conj(made[at]), each.aval) if ad.is_undefined_primal(each) else None
        for at, each in zip(outgoing, tangents, strict=True)
    ]
    return [None] * (len(arguments) - len(gradients)) + gradients


def _repeats(shape: tuple[int, ...], own: tuple[int, ...]) -> bool:
    """Whether `own` broadcasts to `shape`, as the input of a ufunc may."""
    pairs = zip(own[::-1], shape[::-1], strict=False)
    return len(own) <= len(shape) and all(extent in (1, wanted) for extent, wanted in pairs)


def _summed(gradient: Any, like: Any) -> Any:
    """With the type of its input, and summed over the axes along which that was broadcast."""
    if gradient.shape != like.shape:
        padded = (1,) * (gradient.ndim - like.ndim) + like.shape
        gradient = gradient.sum([axis for axis, extent in enumerate(padded) if extent == 1])
    return gradient.reshape(like.shape).astype(like.dtype)


def _refuse_forward_mode(*_: Any, name: str, **__: Any) -> NoReturn:
    raise TypeError(
        f"{name}() has a backward kernel only, so it cannot be differentiated in forward mode. "
        "Use jax.grad, jax.vjp or jax.jacrev."
    )


_launch.def_impl(_run)
_launch.def_abstract_eval(_result_types)
for _platform in "cpu", "cuda":
    _rule = mlir.lower_fun(functools.partial(_lower, _platform), multiple_results=True)
    mlir.register_lowering(_launch, _rule, platform=_platform)
batching.primitive_batchers[_launch] = _batch
ad.primitive_jvps[_launch] = _differentiate

_tangents.def_impl(_refuse_forward_mode)
_tangents.def_abstract_eval(lambda *_, types, **__: types)
mlir.register_lowering(_tangents, _refuse_forward_mode)
batching.primitive_batchers[_tangents] = _refuse_forward_mode
ad.primitive_transposes[_tangents] = _transpose
