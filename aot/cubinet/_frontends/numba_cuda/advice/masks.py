"""Find where the sign of a lane mask matters.

Numba types the result of a ballot or a match as int32, and computes in 64 bits. So if lane 31 is
in the mask, the upper 32 bits are set too.
"""

import operator as op
from collections.abc import Iterator
from typing import Any

from numba import cuda
from numba.cuda import types

from .flow import Flow, Step

_SPREADS = (
    "uses a lane mask as a signed number here: Numba types it as int32, so lane 31 makes it "
    "negative and sets 32 more bits. Write uint32(...) around the ballot or the match."
)
_KEEPING = ("copy", op.or_, op.xor, op.invert, op.neg, op.add, op.sub)


class Masks:
    """Numba lowers a function before its callers, so a mask can be followed into it and out."""

    def __init__(self) -> None:
        self._makers: set[Any] = set()  # the functions that return a mask
        self._flows: dict[Any, Flow] = {}  # all that have been lowered

    def surprises(self, flow: Flow) -> Iterator[tuple[str, Any]]:
        """Each warning's text, with its statement."""
        made = (s for s in flow.steps if _makes_mask(flow, s) or flow.callee(s) in self._makers)
        masks = _spread(flow, {step.target for step in made})
        returned = (s for s in flow.steps if s.action == "cast" and s.sources[0] in masks)
        if any(flow.type(step.target) in (types.int32, types.int64) for step in returned):
            self._makers.add(flow.key)
        yield from ((_SPREADS, step.statement) for step in self._misuses(flow, masks))
        self._flows[flow.key] = flow

    def _misuses(
        self, flow: Flow, masks: set[str], callers: tuple[Flow, ...] = ()
    ) -> Iterator[Step]:
        for step, name in flow.spread(masks, lambda *_: False):
            if _reads_sign(flow, step, name, masks):
                yield step
            elif (callee := self._flows.get(flow.callee(step))) and callee not in callers:
                given = callee.parameter(step.sources.index(name))
                signed = given and callee.type(given) in (types.int32, types.int64)
                inner = _spread(callee, {given}) if given and signed else set()
                if any(self._misuses(callee, inner, (*callers, callee))):
                    yield step


def _spread(flow: Flow, masks: set[str]) -> set[str]:
    """These masks, and the values that keep their sign."""

    def passes_on(step: Step, name: str) -> bool:
        if step.action is op.and_:
            return all(each in masks or _keeps_high_bits(flow, each) for each in step.sources)
        return step.action in _KEEPING

    # Whether `&` passes a mask on depends on its other operand, which may be found later.
    while more := {s.target for s, n in flow.spread(masks, passes_on) if passes_on(s, n)} - masks:
        masks = masks | more
    return masks


def _keeps_high_bits(flow: Flow, name: str) -> bool:
    """As `~x` does, or `0xFFFFFFFF << lane`."""
    step = flow.origin(name)
    shifted = flow.constant(step.sources[0]) if step.action is op.lshift else None
    return flow.is_complement(name) or (shifted is not None and not 0 <= shifted < 2**31)


def _makes_mask(flow: Flow, step: Step) -> bool:
    if step.action != "item" or flow.type(step.target) != types.int32:
        return step.action in (cuda.ballot_sync, cuda.match_any_sync)
    whole = flow.origin(step.sources[0])
    whole = flow.origin(whole.sources[0]) if whole.action == "exhaust_iter" else whole
    return whole.action is cuda.match_all_sync


def _reads_sign(flow: Flow, step: Step, name: str, masks: set[str]) -> bool:
    action, widened = step.action, bool(flow.type(name) != types.int32)
    others = [flow.constant(each) for each in step.sources if each not in masks]
    if action is op.rshift:
        return name == step.sources[0] and not flow.is_masked(step.target, 16)
    if action in (cuda.popc, cuda.clz, "bit_count"):
        return widened
    if action is bool or (action in (op.eq, op.ne) and others == [0]):
        carried = any(len(flow.makers[each]) > 1 for each in (name, *flow.origin(name).sources))
        return widened and carried  # as by a loop that clears one bit after another
    if action in (op.eq, op.ne):
        return any(value is None or value >= 2**31 for value in others)
    if action in (op.lt, op.ge):
        return others != [0]  # that asks for lane 31
    if action == "store":
        action = getattr(flow.types[step.statement.target.name], "dtype", None)
    if isinstance(action, types.Number):
        return isinstance(action, types.Float) or action == types.uint64
    return action in (op.le, op.gt, op.floordiv, op.mod, op.truediv, float, min, max)
