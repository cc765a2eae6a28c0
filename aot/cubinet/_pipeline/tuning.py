"""Apply a module's tuning file: find the entries that still hold, and the images they decide."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubinet_runtime import images
from cubinet_runtime.wording import mapping_in_words

from .._model import tuning as stored
from .._model import tuning_choices
from .._model.architectures import Architecture
from .._model.program import Advice, LoweredModule, Specialization
from .._model.settings import ModuleSettings
from .._model.tuning import Choice, Entry
from .._model.wishes import Wanted, Wishes
from .._support.cache import digest
from .._support.errors import BuildError, context

_AGAIN = "Run `cubinet tune -- COMMAND`"


@dataclass(frozen=True)
class Verdict:
    """What tuning asks of one signature on one of the build's architectures."""

    choice: Choice | None  # None builds every candidate, for `cubinet tune` to time
    gpus: tuple[str, ...] = ()
    note: str = ""


Verdicts = dict[str, Verdict]  # by architecture
Tuning = dict[str, Verdicts]  # by `code_of`


def load(
    module: ModuleSettings, root: Path, lowered: LoweredModule, built: Sequence[Architecture]
) -> tuple[Tuning, LoweredModule]:
    """The module's verdicts, and `lowered` with the file among its inputs and any warnings."""
    if (path := module.tuning) is None:
        return {}, lowered
    shown = Path(os.path.relpath(path, root)).as_posix()
    if not path.exists():
        raise BuildError(
            f"'tuning' names {shown!r}, and there is no such file. {_AGAIN}, or remove the key."
        )
    with context(shown):
        everyones = stored.read(path)
    entries = [entry for entry in everyones if entry.module == module.name]
    codes = {stored.code_of(spec, each) for spec in lowered.specs for each in spec.signatures}
    present = {(spec.name, each.text) for spec in lowered.specs for each in spec.signatures}
    advice = list(lowered.advice)
    if everyones and not entries:  # as after the module was renamed
        others = ", ".join(dict.fromkeys(entry.module for entry in everyones))
        what = f"this file tunes only {others}, so {module.name} is built without tuning"
        advice.append(Advice(f"{what}. {_AGAIN} again, or remove its 'tuning'.", shown))
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        if entry.code not in codes:
            changed = (entry.kernel, entry.signature) in present
            why = "its code has changed" if changed else f"{module.name} no longer has it"
            what = f"the tuning of {entry.kernel}{entry.signature} is stale and is ignored"
            advice.append(Advice(f"{what}, because {why}. {_AGAIN} again.", shown))
        elif architecture := image_for(entry.architecture, built):
            groups.setdefault((entry.code, architecture), []).append(entry)
    tuning: Tuning = {}
    for (code, architecture), group in groups.items():
        tuning.setdefault(code, {})[architecture] = _verdict(architecture, group)
    sources = lowered.sources | {shown: digest(stored.text_of(entries))}
    read = [*lowered.dependencies, str(path)]
    return tuning, replace(lowered, advice=advice, sources=sources, dependencies=read)


def image_for(gpu: str, built: Sequence[Architecture]) -> str | None:
    """That of the build's architectures which a GPU runs, given a new enough driver."""
    if gpu == "cpu":
        return gpu if gpu in map(str, built) else None
    offered = [{"architecture": str(each), "cuda": [12, 0]} for each in built]
    usable, _ = images.choose(offered, images.parse(gpu)[1], 999_000)
    return str(usable[0]["architecture"]) if usable else None


def wished(wishes: Wishes, verdicts: Verdicts) -> Wishes:
    mappings: list[tuple[str, tuple[Wanted, ...] | None]] = []
    for architecture, verdict in sorted(verdicts.items()):
        if verdict.choice is None:
            mappings.append((architecture, None))
        elif (rules := verdict.choice.rules) or not verdict.choice.model:
            wanted: list[Wanted] = [{**stored.mapping_in(r.mapping), "fill": r.fill} for r in rules]
            mappings.append((architecture, tuple(wanted)))
    keeping = (name for name, _ in mappings if (own := verdicts[name].choice) and own.model)
    return replace(wishes, mappings=tuple(mappings), keeping=tuple(keeping))


def thinned(variant: Specialization, verdicts: Verdicts) -> Specialization:
    """Without the images for the architectures on which it lost."""
    lost = [a for a, v in verdicts.items() if v.choice and variant.name in v.choice.without]
    return replace(variant, excluded=(*variant.excluded, *lost))


def _verdict(architecture: str, entries: list[Entry]) -> Verdict:
    """GPUs that run one image share a choice. If theirs differ, all their timings decide."""
    choice, timings = entries[0].choice, [each for entry in entries for each in entry.timings]
    if any(entry.choice != choice for entry in entries):
        choice = tuning_choices.decide(timings)
    gpus = tuple(sorted({entry.gpu for entry in entries}))
    timed = f"For {architecture}, it was tuned on {' and '.join(gpus)}"
    return Verdict(choice, gpus, f"{timed}: {in_words(choice, timings)}.")


def in_words(choice: Choice, timings: Sequence[stored.Timing]) -> str:
    if choice == Choice():
        return "nothing was clearly faster than the cost model's choice"
    parts = [
        f"one variant {mapping_in_words(stored.mapping_in(rule.mapping))}" for rule in choice.rules
    ]
    parts += ["the cost model's mappings are left out"] * (not choice.model)
    parts += [f"variant {name} is left out" for name in choice.without]
    if (gain := tuning_choices.speed_up(choice, timings)) is not None:
        parts.append(f"that was {gain:.2f} times as fast as the cost model's choice")
    elif timings:
        parts.append("the cost model's choice gave other results than the general variant")
    return "; ".join(parts)
