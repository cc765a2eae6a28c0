"""Make further variants from finished ones, by the rewrites that pay on some launches only.

These copy loops and add warp operations, so they come after all that moves or joins threads.

rows, wide_loops    find the loops along the row of a thread, and give them wide accesses
atomics, combining  find the atomics whose addresses may agree, and make one for each group
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..._ir import symbol_names, tokens
from ..._ir.module import Module
from ..._ir.parser import parse
from ..._model.manifest import Condition
from ..._model.markers import KEEP
from ..._model.program import Specialization
from ..._model.wishes import Wishes
from ..arguments import Argument
from ..facts import Facts
from ..sketch import flattened
from . import atomics, combining, rows, wide_loops

# Threads for each multiprocessor. The test for agreement keeps NVVM from unrolling a loop, so
# where it may fail, only many warps make up for the loads that are no longer in flight.
_BUSY, _FULL = 128, 1024
# Threads for each element, outside loops and in them. Where fewer meet, a GPU adds for them faster
# than they find each other.
_CROWD, _THRONG = 16, 64

_WIDE = "Along a long row of its own, a thread reads or writes 16 bytes at once."
_COMBINED = (
    "On large launches, a warp's atomics on one address are combined, so float sums may regroup."
)


def refined(
    variants: list[Specialization], arguments: Sequence[Argument], wishes: Wishes, notes: list[str]
) -> list[Specialization]:
    """Each new variant comes before the one that it is made from. This adds to `notes`."""
    if not (wishes.on_gpu or wishes.forced):
        return variants
    result: list[Specialization] = []
    said: list[str] = []
    for variant in variants:
        seldom = variant.name == "general" and any(each.name == "fast" for each in variants)
        made = None if seldom else _refinement(variant, arguments, wishes, said)
        # A mapping runs on large launches only, so one version may be enough.
        if variant.mapping and (not made or made.conditions == variant.conditions):
            result.append(made or variant)
            if made and "cpu" in made.excluded and "cpu" in (variant.architectures or ()):
                result.append(replace(variant, architectures=("cpu",)))  # which tuning chose there
            continue
        position = len(result)
        # A forced mapping takes every launch, and has no wide loops.
        while wishes.forced and position and result[position - 1].mapping:
            if made and made.name.endswith("combined"):
                break
            position -= 1
        result[position:position] = [made] if made else []
        result.append(variant)
    notes += dict.fromkeys(said)
    return result


def _refinement(
    variant: Specialization, arguments: Sequence[Argument], wishes: Wishes, notes: list[str]
) -> Specialization | None:
    (text,), entry = variant.program.modules, variant.program.entry
    facts = Facts(tokens.spell("@", entry), arguments, variant.conditions)
    may_walk = facts.small and not variant.mapping and KEEP in text  # as every counted loop has
    if not (may_walk or atomics.may_be_in(text)):
        return None
    module, name, conditions = flattened(parse(text), facts.entry), "", list[Condition]()
    work = math.prod(variant.mapping["work"]) if variant.mapping else 1
    found = atomics.find(module, facts, atomics.MOST * work)
    if walks := rows.walks(module, facts) if may_walk else []:
        module, name = wide_loops.run(module, facts, walks), "wide"
        main = max(walks, key=lambda walk: walk.depth)
        conditions = [{**size, "kind": "long", "value": main.width} for size in main.bounds]
        notes.append(_WIDE)
    if found.chosen:
        module, name = combining.run(module, facts, found.chosen), "combined"
        busy: Condition = {"kind": "busy", "value": _FULL if found.doubtful else _BUSY}
        crowd = _THRONG if found.doubtful else _CROWD
        conditions = [{**array.condition("crowded"), "value": crowd} for array in found.scattered]
        conditions = [] if wishes.forced else conditions + [busy] * (not variant.mapping)
        notes.append(_COMBINED)
    elif found.obstacle:
        notes.append(f"Its atomics are not combined, because {found.obstacle}.")
    return _variant(variant, name, module, conditions, wishes) if name else None


def _variant(
    base: Specialization, name: str, module: Module, more: list[Condition], wishes: Wishes
) -> Specialization:
    entry = f"{base.program.entry}_{name}"
    text = str(symbol_names.moved(module, base.program.entry, entry))
    return replace(
        base,
        name=name if base.name == "general" else f"{base.name}_{name}",
        conditions=[*more, *base.conditions],
        program=replace(base.program, entry=entry, modules=(text,)),
        excluded=base.excluded + ("cpu",) * (not wishes.forced),
    )
