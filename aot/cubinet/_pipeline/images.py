"""The targets' stage: an image of each variant for each architecture."""

import functools
import os
from dataclasses import dataclass

from .._model import offsets
from .._model.architectures import Architecture
from .._model.program import Program
from .._support.cache import Cache
from .._support.errors import context
from .._support.workers import Task
from .._targets import Compiled, Skipped, Target
from .build import Build
from .optimization import Optimized

_TASKS_PER_WORKER = 400  # NVIDIA's compilers keep a little memory from each run


@dataclass(frozen=True)
class Unit:
    """What one image is made from."""

    signature: Optimized
    program: Program
    target: Target
    architecture: Architecture

    @property
    def where(self) -> str:
        return f"{self.signature.spec.where(self.signature.lowered.text)}, for {self.architecture}"


Results = list[tuple[Unit, Compiled | Skipped]]


def compile_images(signatures: list[Optimized], build: Build) -> Results:
    units = [
        Unit(signature, variant.program, target, architecture)
        for signature in signatures
        for variant in signature.variants
        for target in build.targets
        for architecture in target.architectures_of(signature.spec, build.architectures)
    ]
    tasks = [Task(unit.where, functools.partial(_compile, unit, build.cache)) for unit in units]
    keys = [unit.target.cache_key(unit.program, unit.architecture) for unit in units]
    made = build.run("Compiling", tasks, keys, tasks_per_worker=_TASKS_PER_WORKER)
    results = list(zip(units, made, strict=True))
    for unit, result in results:
        if isinstance(result, Compiled) and result.parameters is not None:
            with context(unit.where):
                offsets.check(unit.signature.lowered.parameters, result.parameters)
    return results


def _compile(unit: Unit, cache: Cache) -> Compiled | Skipped:
    os.chdir("/")  # debug information holds the worker's folder
    kernel = not unit.signature.spec.device
    return unit.target.compile(unit.program, unit.architecture, cache, kernel=kernel)
