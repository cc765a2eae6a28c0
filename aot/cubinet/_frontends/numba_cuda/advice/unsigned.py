"""Find where Numba's rules for unsigned integers lose bits or a sign.

uint64 and a signed value give an int64 in arithmetic, and a float64 in a comparison or where they
share a variable. That is reported only if the value can be large enough to suffer, and for an
int64 only if its sign is then used: its bits are right.
"""

import operator as op
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.types import float64, int64, uint64

from .flow import POSITION, WORD, Flow, Step

_EXACT = 53  # the bits of a float64
_REMEDY = "Make both unsigned: write uint64(1) for 1, and uint64(n) for a signed n."
_SIGNED = (
    "mixes a uint64 with a signed integer here, and Numba makes the result an int64, so values "
    f"from 2**63 up count as negative. {_REMEDY}"
)
_COMPARED = (
    "compares a uint64 with a signed integer here, which Numba does in float64, so values above "
    f"2**53 are rounded. {_REMEDY}"
)
_MERGED = (
    "gives one value both a uint64 and a signed integer here, and Numba makes it a float64, so "
    f"values above 2**53 are rounded. {_REMEDY}"
)
_DIFFERENCE = (
    "subtracts unsigned integers here: under Numba, int() leaves them unsigned, so a negative "
    "difference wraps around to nearly 2**64. Write int64(x) in place of int(x)."
)
_REVERSED = (
    "passes an int64 to cuda.brev here, and Numba reverses only its low 32 bits. Write "
    "cuda.brev(uint64(x)) or cuda.brev(uint32(x))."
)

_WRAPPING = (op.add, op.sub, op.mul, op.and_, op.or_, op.xor, op.lshift, op.neg, op.invert, op.pow)
_DIVISIONS = (op.floordiv, op.mod)
_ORDERINGS = (op.lt, op.le, op.gt, op.ge)
_CHOICES = (min, max, divmod, cuda.selp)
_UFUNCS = (
    np.add, np.subtract, np.multiply, np.floor_divide, np.remainder, np.fmod, np.power,
    np.maximum, np.minimum, np.fmax, np.fmin, np.clip, np.where,
)  # fmt: skip


def surprises(flow: Flow) -> Iterator[tuple[str, Any]]:
    """Each warning's text, with its statement."""
    for step in flow.steps:
        reverses = step.action is cuda.brev and _kinds(flow, step) == {int64}
        if reverses and flow.bits[step.sources[0]] == WORD:
            yield _REVERSED, step.statement
    if uint64 not in map(types.unliteral, flow.types.values()):
        return
    signs_used = _signs_used(flow)
    for step in flow.steps:
        if text := _surprise(flow, step, signs_used):
            yield text, step.statement
    yield from ((_MERGED, step.statement) for step in _merges(flow))


def _kinds(flow: Flow, step: Step) -> set[Any]:
    return {flow.type(name) for name in step.sources}


def _is_mixed(kinds: set[Any]) -> bool:
    whole = all(isinstance(kind, types.Integer | types.Boolean) for kind in kinds)
    return whole and uint64 in kinds and any(getattr(kind, "signed", False) for kind in kinds)


def _surprise(flow: Flow, step: Step, signs_used: set[str]) -> str | None:
    action, bits = step.action, flow.bits
    if action is op.sub and flow.type(step.target) == uint64 and step.target in signs_used:
        return _DIFFERENCE if int in (flow.origin(name).action for name in step.sources) else None
    if action is op.contains:
        container, item = step.sources
        rounded = bits[item] > _EXACT and any(
            size > _EXACT and _is_mixed({kind, flow.type(item)})
            for kind, size in _members(flow, container)
        )
        return _COMPARED if rounded else None
    if not _is_mixed(_kinds(flow, step)):
        return None
    sizes = [bits[name] for name in step.sources]
    full = [bits[name] == WORD and flow.type(name) == uint64 for name in step.sources]
    if action in (*_ORDERINGS, op.eq, op.ne):
        return _COMPARED if min(sizes) > _EXACT else None
    if action in _CHOICES or (action in _UFUNCS and flow.type(step.target) == float64):
        return _MERGED if flow.type(step.target) != int64 and max(sizes) > _EXACT else None
    if action in _DIVISIONS:
        return _SIGNED if full[0] or (full[1] and sizes[0] == WORD) else None
    wraps = action in _WRAPPING and flow.type(step.target) == int64 and bits[step.target] == WORD
    return _SIGNED if wraps and any(full) and step.target in signs_used else None


def _members(flow: Flow, name: str) -> list[tuple[Any, int]]:
    """The types of what a tuple or an array holds, each with its size."""
    kind, maker = flow.type(name), flow.origin(name)
    kinds = kind.types if isinstance(kind, types.BaseTuple) else [getattr(kind, "dtype", None)]
    size = flow.bits[name]
    if len(flow.makers[maker.target]) == 1:
        if maker.action == "build_tuple":
            return [(flow.type(each), flow.bits[each]) for each in maker.sources]
        constant = getattr(maker.statement.value, "value", None)
        if isinstance(constant, np.ndarray) and constant.dtype.kind in "iu":
            constant = int(constant.min(initial=0)), int(constant.max(initial=0))
        if isinstance(constant, tuple) and all(isinstance(n, int | np.integer) for n in constant):
            size = max((int(each).bit_length() for each in constant), default=0)
    return [(types.unliteral(each), size) for each in kinds]


def _signs_used(flow: Flow) -> set[str]:
    """The integers whose top bit reaches something that tells a sign from a large value."""
    pending = [
        name for step in flow.steps for name in step.sources if _reads_sign(flow, step, name)
    ]
    found = set(pending)
    for name in pending:
        for step in flow.makers.get(name, ()):
            # A uint64 may look small and yet be the wrapped difference of small ones.
            has_top_bit = flow.bits[name] == WORD or flow.type(name) == uint64
            if step.action == "copy" or (step.action in _WRAPPING and has_top_bit):
                pending += set(step.sources) - found
                found.update(step.sources)
    return found


def _reads_sign(flow: Flow, step: Step, name: str) -> bool:
    action = step.action
    if flow.type(name) not in (int64, uint64):
        return False
    if action is op.rshift:
        kept = WORD - (flow.constant(step.sources[1]) or WORD)
        return name == step.sources[0] and not flow.is_masked(step.target, kept)
    if action in _ORDERINGS:  # but `i < n - 1` is about sizes
        return not any(
            flow.bits[other] <= 2 * POSITION and flow.constant(other) is None
            for other in step.sources
            if other != name
        )
    if action == "store":
        item = getattr(flow.types[step.statement.target.name], "dtype", None)
        return isinstance(item, types.Float | types.Complex)
    if action == "cast":  # to the type that the function returns
        return bool(flow.type(step.target) == int64 == flow.type(name))
    if action in (*_DIVISIONS, *_CHOICES, abs, print, "function"):
        return True
    becomes_real = step.target and isinstance(flow.type(step.target), types.Float | types.Complex)
    return bool(becomes_real) and action != "copy"


def _merges(flow: Flow) -> Iterator[Step]:
    """The assignments to a variable, or the returns, that are float64 only by this rule."""
    carries = ("copy", *_WRAPPING, *_DIVISIONS, min, max)
    reals = [
        step.target
        for step in flow.steps
        if step.target and isinstance(flow.type(step.target), types.Float)
        if step.action not in carries
    ]
    real = {*reals, *(step.target for step, _ in flow.spread(reals, lambda *_: True))}
    for name, steps in flow.makers.items():
        if name and name not in real and flow.type(name) == float64 and flow.bits[name] > _EXACT:
            copies = [step for step in steps if step.action == "copy"]
            if any(uint64 in _kinds(flow, step) for step in copies):
                yield from (flow.origin(step.sources[0]) for step in copies)
    returns = [step for step in flow.steps if step.action == "cast"]
    if _is_mixed({kind for step in returns for kind in _kinds(flow, step)}):
        wide = any(flow.bits[step.target] > _EXACT for step in returns)
        yield from returns if wide and flow.type(returns[0].target) == float64 else ()
