"""Merge what a run has measured into a tuning file."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from .. import __version__
from .._model import tuning, tuning_choices
from .._model.tuning import Choice, Entry, Timing
from .catalogue import Item, locked
from .log import Report

_MOST_TIMINGS = 16  # of an entry: those that took the most time in all


def entries_of(reports: Iterable[Report], items: Sequence[Item]) -> list[Entry]:
    """The same whichever process came first. Their choices are not made yet."""
    groups: dict[tuple[str, str, str], dict[object, list[Timing]]] = {}
    for report in reports:
        if timing := report.timing:
            shapes = groups.setdefault((report.code, report.architecture, report.gpu), {})
            shapes.setdefault(_identity(timing), []).append(timing)
    # Where a module has one kernel under two names, one entry serves both.
    firsts = {(item.module, item.code): item for item in reversed(items)}
    entries = []
    for (code, built, gpu), shapes in groups.items():
        timings = list(map(_pooled, shapes.values()))
        for item in firsts.values():
            if item.code == code:
                names = item.module, item.kernel, item.signature
                entries.append(Entry(*names, built, gpu, code, Choice(), timings, __version__))
    return entries


def merge(
    path: Path, new: Sequence[Entry], current: dict[str, set[str]]
) -> tuple[list[Entry], list[Entry]]:
    """Store `new`. Returns them with their choices, and the stale entries that were dropped.

    `current` has the codes of each module that uses the file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):  # against another `cubinet tune`, as of another rank
        old = tuning.read(path) if path.exists() else []
        stale = [e for e in old if e.module in current and e.code not in current[e.module]]
        kept = {_subject(entry): entry for entry in old if entry not in stale}
        for entry in new:
            timings = [*entry.timings, *_still_of_use(kept.get(_subject(entry)), entry)]
            timings = sorted(timings, key=lambda t: (-_weight(t), _identity(t)))[:_MOST_TIMINGS]
            timings.sort(key=lambda timing: (timing.fill, _identity(timing)))
            choice = tuning_choices.decide(timings)
            kept[_subject(entry)] = replace(entry, choice=choice, timings=timings)
        if new or stale:
            tuning.write(kept.values(), path)
    return sorted((kept[_subject(entry)] for entry in new), key=lambda entry: entry.key), stale


def _still_of_use(old: Entry | None, new: Entry) -> list[Timing]:
    """Those of other shapes, and those that show a contender to be wrong which now seems right."""
    if old is None or old.release != new.release:
        return []
    shapes = {timing.shape for timing in new.timings}
    wrong = {name for timing in new.timings for name in timing.wrong}
    return [each for each in old.timings if each.shape not in shapes or each.wrong - wrong]


def _subject(entry: Entry) -> tuple[str, ...]:
    return entry.module, entry.code, entry.architecture, entry.gpu


def _identity(timing: Timing) -> tuple[object, ...]:
    return timing.shape, timing.fill, timing.default, (*timing.unmapped,), (*timing.microseconds,)


def _weight(timing: Timing) -> float:
    """One in which a contender gave other results must never be forgotten."""
    return timing.count * (timing.microseconds["general"] or 0) + 1e30 * bool(timing.wrong)


def _pooled(timings: list[Timing]) -> Timing:
    """Of several processes that have timed one shape."""
    times: dict[str, float | None] = {}
    for name in timings[0].microseconds:
        measured = [time for each in timings if (time := each.microseconds[name]) is not None]
        right = len(measured) == len(timings)
        times[name] = round(statistics.median(measured), 3) if right else None
    count, noise = sum(each.count for each in timings), max(each.noise for each in timings)
    return replace(timings[0], count=count, noise=noise, microseconds=times)
