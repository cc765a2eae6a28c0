"""From the timings of a signature to the choice that serves the command best.

A choice costs the sum of its times, each weighed by how often the command launched that shape. It
starts as the cost model's, and changes only where the gain is beyond doubt.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .tuning import MOST_RULES, Choice, Rule, Timing, mapping_in
from .wishes import LEAST_FILL

_MARGIN, _NOISES, _RESOLUTION = 0.03, 3, 1.0  # a gain must exceed each; the last is microseconds
_SURE_FILL = 2048  # real threads that fill any multiprocessor, so that larger launches scale alike
_MOST_THRESHOLDS = 16
_WRONG = 1e15  # the time of a contender that gave other results


def decide(timings: Sequence[Timing]) -> Choice:
    best = Choice()
    while timings:
        rivals = (each for each in _rivals(best, timings) if _gains(best, each, timings))
        better = min(rivals, key=lambda rival: _burden(rival, timings), default=None)
        if better is None:
            break
        best = better
    return replace(best, rules=[_widened(rule, timings) for rule in best.rules])


def speed_up(choice: Choice, timings: Sequence[Timing]) -> float | None:
    """Over a build without tuning. None if that gave other results, or if nothing was timed."""
    before, after = _cost(Choice(), timings), _cost(choice, timings)
    return before / after if after > 0 and 0 < before < _WRONG else None


def winner(choice: Choice, timing: Timing) -> str:
    """The contender that runs this launch in a build with this choice."""
    for rule in choice.rules:
        if rule.mapping in timing.microseconds and (timing.fill >= rule.fill or not timing.fill):
            return rule.mapping
    if choice.model and timing.default not in timing.unmapped:
        return timing.default
    return next(name for name in timing.unmapped if name not in choice.without)


def _time(choice: Choice, timing: Timing) -> float:
    time = timing.microseconds[winner(choice, timing)]
    return _WRONG if time is None else time


def _cost(choice: Choice, timings: Sequence[Timing]) -> float:
    """`sum` rounds differently from Python 3.12 on, and a build may depend on this."""
    return math.fsum(timing.count * _time(choice, timing) for timing in timings)


def _burden(choice: Choice, timings: Sequence[Timing]) -> float:
    """Of two choices that are about as fast, the one that changes less is the lighter."""
    return _cost(choice, timings) * (1 + _MARGIN) ** (len(choice.rules) + (not choice.model))


def _gains(old: Choice, new: Choice, timings: Sequence[Timing]) -> bool:
    gain = doubt = 0.0
    for timing in timings:
        if winner(old, timing) != winner(new, timing):
            before, after = _time(old, timing), _time(new, timing)
            share = max(_MARGIN, _NOISES * timing.noise)
            gain += timing.count * (before - after)
            doubt += timing.count * max(_RESOLUTION, share * min(before, after))
    return gain > doubt


def _rivals(choice: Choice, timings: Sequence[Timing]) -> Iterator[Choice]:
    for timing in timings:
        for count in range(1, len(timing.unmapped)):
            yield replace(choice, without=sorted({*choice.without, *timing.unmapped[:count]}))
    wrong = {name for timing in timings for name in timing.wrong}
    heaviest = sorted(timings, key=lambda t: -t.count * _time(Choice(), t))[:_MOST_THRESHOLDS]
    found = {
        (name, timing.fill)
        for timing in heaviest
        for name in timing.microseconds.keys() - wrong - {*timing.unmapped}
    }
    rules = [Rule(*each) for each in sorted(found)]
    for count in range(MOST_RULES + 1):
        for chosen in itertools.permutations(rules, count):
            if len({rule.mapping for rule in chosen}) == count:
                yield replace(choice, rules=list(chosen), model=False)
                if wrong.isdisjoint(timing.default for timing in timings):
                    yield replace(choice, rules=list(chosen), model=True)


def _widened(rule: Rule, timings: Sequence[Timing]) -> Rule:
    """It is to serve launches near those on which it won, and none on which it was passed over."""
    joined = math.prod(mapping_in(rule.mapping)["work"])
    passed = (t.fill for t in timings if t.fill < rule.fill and rule.mapping in t.microseconds)
    between = math.isqrt(max(passed, default=0) * rule.fill) + 1
    near = min(rule.fill * 3 // 4, _SURE_FILL * joined)
    return replace(rule, fill=max(LEAST_FILL * joined, near, between))
