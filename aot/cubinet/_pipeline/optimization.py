"""The optimiser's stage: from each lowered signature to its variants."""

import functools
from dataclasses import dataclass, field, replace

from .. import _optimizer
from .._model.manifest import Condition, Mapping, Type
from .._model.program import Lowered, Spec, Specialization
from .._model.tuning import code_of
from .._model.wishes import Wishes, wishes_of
from .._support.cache import digest
from .._support.errors import BuildError, Failures
from .._support.workers import Task
from . import tuning
from .build import Build


@dataclass(frozen=True)
class Optimized:
    """One signature, as it leaves the optimiser."""

    spec: Spec
    lowered: Lowered
    types: list[Type]  # now they say which arguments are written
    variants: list[Specialization]  # the general one is last
    notes: list[str]  # for the author: what was done, and why no more
    candidates: list[Mapping]  # the legal mappings that are worth timing, the best first
    loop_bounds: list[Condition]  # as in the manifest
    tuned: tuning.Verdicts = field(default_factory=dict)


def optimize(
    specs: list[Spec], build: Build, failures: Failures, tuned: tuning.Tuning | None = None
) -> list[Optimized]:
    signatures = [(spec, lowered) for spec in specs for lowered in spec.signatures]
    tasks, keys = [], []
    verdicts = [tuned.get(code_of(*each), {}) if tuned else {} for each in signatures]
    for (spec, s), own in zip(signatures, verdicts, strict=True):
        names = [argument["name"] for argument in spec.arguments]
        asked = spec.device, tuning.wished(wishes_of(spec, s, build.architectures), own), names
        tasks.append(Task(spec.where(s.text), functools.partial(_variants, s, *asked)))
        keys.append(
            digest("variants", s.program.fingerprint, s.types, s.parameters, s.optimize, *asked)
        )
    # Always in workers: while it runs, the prover sets an option of LLVM for its whole process.
    results = build.run("Optimising", tasks, keys, tasks_per_worker=100)
    optimized = []
    for (spec, lowered), own, result in zip(signatures, verdicts, results, strict=True):
        if isinstance(result, BuildError):
            failures.add(spec.name, result)
        else:
            variants = [tuning.thinned(_relocated(each, lowered), own) for each in result.variants]
            notes = [*result.notes, *(own[name].note for name in sorted(own))]
            told = notes, result.candidates, result.loop_bounds, own
            optimized.append(Optimized(spec, lowered, result.types, variants, *told))
    return optimized


def _variants(
    lowered: Lowered, device: bool, wishes: Wishes, names: list[str]
) -> _optimizer.Outcome:
    program = replace(lowered.program, tables=())  # `_relocated` puts them back
    return _optimizer.variants_of(
        program,
        lowered.types,
        lowered.parameters,
        optimize=lowered.optimize,
        device=device,
        wishes=wishes,
        names=names,
    )


def _relocated(variant: Specialization, lowered: Lowered) -> Specialization:
    """The cache's entry may come from a project or an environment in another folder."""
    folders, tables = lowered.program.include_dirs, lowered.program.tables
    return replace(variant, program=replace(variant.program, include_dirs=folders, tables=tables))
