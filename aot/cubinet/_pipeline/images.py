"""The targets' stage: an image of each variant for each architecture."""

import functools
import os
from dataclasses import dataclass

from .._model import offsets
from .._model.architectures import Architecture
from .._model.program import Program, Specialization
from .._support.cache import Cache
from .._support.errors import BuildError, Failures, context
from .._support.workers import Task
from .._targets import Compiled, Skipped, Target
from .._targets.tables import cut_out
from .build import Build
from .optimization import Optimized

_TASKS_PER_WORKER = 400  # NVIDIA's compilers keep a little memory from each run


@dataclass(frozen=True)
class Unit:
    """What one image is made from."""

    signature: Optimized
    variant: Specialization
    target: Target
    architecture: Architecture

    @property
    def program(self) -> Program:
        return self.variant.program

    @property
    def where(self) -> str:
        return f"{self.signature.spec.where(self.signature.lowered.text)}, for {self.architecture}"


Results = list[tuple[Unit, Compiled | Skipped]]


def compile_images(signatures: list[Optimized], build: Build, failures: Failures) -> Results:
    units = [
        Unit(signature, variant, target, architecture)
        for signature in signatures
        for variant in signature.variants
        for target in build.targets
        for architecture in target.architectures_of(signature.spec, build.architectures)
        if {str(architecture), architecture.kind}.isdisjoint(variant.excluded)
        if variant.architectures is None or str(architecture) in variant.architectures
    ]
    tasks = [Task(unit.where, functools.partial(_compile, unit, build.cache)) for unit in units]
    keys = [unit.target.cache_key(unit.program, unit.architecture) for unit in units]
    # They also keep copies of a large table.
    reuse = 1 if any(unit.program.tables for unit in units) else _TASKS_PER_WORKER
    made = build.run("Compiling", tasks, keys, tasks_per_worker=reuse)
    results: Results = []
    for unit, result in zip(units, made, strict=True):
        if isinstance(result, BuildError):
            failures.add(unit.signature.spec.name, result)
            continue
        results.append((unit, result))
        if isinstance(result, Compiled) and result.parameters is not None:
            shared = unit.signature.lowered.parameters
            own = offsets.of_asked_launch(shared) if unit.variant.mapping else []
            with failures.of(unit.signature.spec.name), context(unit.where):
                offsets.check(shared + own, result.parameters)
    return results


def _compile(unit: Unit, cache: Cache) -> Compiled | Skipped:
    os.chdir("/")  # debug information holds the worker's folder
    kernel = not unit.signature.spec.device
    try:
        made = unit.target.compile(unit.program, unit.architecture, cache, kernel=kernel)
    except BuildError as error:
        optional = unit.variant.least_occupancy is not None  # its parameters may be too many
        if not (optional or unit.signature.spec.from_capture or unit.signature.spec.ufunc):
            raise
        return Skipped(str(error).partition("\nTo build it for")[0].rstrip("."))
    return cut_out(made, unit.program.tables) if isinstance(made, Compiled) else made
