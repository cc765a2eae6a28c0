"""From a module's settings to its manifest and images."""

import functools
import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass

from .. import _frontends
from .._model import architectures as _architectures
from .._model.architectures import CPU, Architecture
from .._model.manifest import FORMAT, DeviceFunction, Image, Kernel, Manifest, Signature
from .._model.program import Advice, Lowered, LoweredModule, Program, Spec
from .._model.settings import ModuleSettings, Settings
from .._support import workers
from .._support.cache import Cache
from .._support.errors import BuildError, context
from .._targets.cuda import binaries, images
from .._targets.cuda import toolkit as _toolkit
from .._targets.cuda.images import Compiled, Skipped

Progress = Callable[[str, int, int], None]  # a stage, its steps done, and all its steps

_TASKS_PER_WORKER = 400  # NVIDIA's compilers keep a little memory from each run


@dataclass(frozen=True)
class Module:
    manifest: Manifest
    code: dict[str, bytes]  # by SHA-256
    advice: list[Advice]
    dependencies: list[str]


@dataclass(frozen=True)
class _Target:
    spec: Spec
    signature: Lowered
    program: Program
    architecture: Architecture
    triple: str | None

    @property
    def where(self) -> str:
        return f"{self.spec.where(self.signature.text)}, for {self.architecture}"


def compile_module(
    settings: Settings,
    module: ModuleSettings,
    *,
    jobs: int | None = None,
    progress: Progress = lambda *_: None,
    front_end: _frontends.Process | None = None,
) -> Module:
    toolkit = _toolkit.find()
    architectures = settings.architectures or _architectures.default(toolkit.architectures)
    _architectures.check(architectures, toolkit.architectures, "{}.{}".format(*toolkit.version))
    jobs = jobs or workers.default_jobs()
    cache = Cache.open(toolkit.tools)
    oldest = min((a.capability for a in architectures if a != CPU), default=(7, 5))
    job = _frontends.Job(
        settings.root, settings.import_roots, module, oldest, jobs, cache,
        architectures, tuple(settings.modules),
    )  # fmt: skip
    front_end = front_end or _frontends.Process()
    lowered = front_end.lower_module(job, functools.partial(progress, "Typing"))
    return generate(module, lowered, architectures, cache, jobs, progress, settings.cpu_triple)


def generate(
    module: ModuleSettings,
    lowered: LoweredModule,
    architectures: tuple[Architecture, ...],
    cache: Cache,
    jobs: int,
    progress: Progress = lambda *_: None,
    cpu_triple: str | None = None,
) -> Module:
    """The back half: compile what a front end has lowered."""
    targets = [
        _Target(spec, signature, variant.program, architecture, cpu_triple)
        for spec in lowered.specs
        for signature in spec.signatures
        for variant in signature.variants
        for architecture in _architectures_of(spec, architectures)
    ]
    advice = [*lowered.advice]
    advice += [note for spec in lowered.specs for s in spec.signatures for note in s.advice]
    by_entry: dict[str, list[Image]] = {}
    code = {}
    results = list(zip(targets, _compile_all(targets, cache, jobs, progress), strict=True))
    advice += _advice(results) + _oversized_blocks(results)
    for target, result in results:
        if isinstance(result, Compiled):
            if result.parameters is not None:
                with context(target.where):
                    binaries.check(target.signature.parameters, result.parameters)
            by_entry.setdefault(target.program.entry, []).append(result.image)
            code[result.image["sha256"]] = result.code
    manifest: Manifest = {
        "format": FORMAT,
        "module": module.name,
        "architectures": list(map(str, architectures)),
        "tools": _toolkit.find().tools,
        "options": {"optimize": module.optimize, "setup": module.setup, "stub": list(module.stub)},
        "sources": lowered.sources,
        "kernels": {s.name: _kernel(s, by_entry) for s in lowered.specs if not s.device},
        "functions": {s.name: _function(s, by_entry) for s in lowered.specs if s.device},
    }
    return Module(manifest, code, list(dict.fromkeys(advice)), lowered.dependencies)


def _architectures_of(spec: Spec, listed: tuple[Architecture, ...]) -> tuple[Architecture, ...]:
    if not spec.device:
        return tuple(a for a in listed if a != CPU or spec.declaration.cpu is not False)
    # A device function is only ever linked, and a linker retargets it to any newer GPU.
    numbers = [a.number for a in listed if a != CPU] or [75]
    oldest = [Architecture(kind, min(numbers)) for kind in ("compute", "lto")]
    return _architectures.ordered([*oldest, *(a for a in listed if a.kind in ("compute", "lto"))])


def _compile_all(
    targets: list[_Target], cache: Cache, jobs: int, progress: Progress
) -> list[Compiled | Skipped]:
    def compile_one(index: int) -> Compiled | Skipped:
        os.chdir("/")  # debug information holds the worker's folder
        target = targets[index]
        with context(target.where):
            result = images.compile_image(
                target.program,
                target.architecture,
                cache,
                kernel=not target.spec.device,
                triple=target.triple,
            )
        if key := keys[index]:
            cache.put(key, result)
        return result

    keys = [images.cache_key(t.program, t.architecture, t.triple) for t in targets]
    results = [key and cache.get(key) for key in keys]
    missing = [index for index, result in enumerate(results) if result is None]
    tasks = [workers.Task(targets[i].where, functools.partial(compile_one, i)) for i in missing]
    finished = workers.run(tasks, jobs, tasks_per_worker=_TASKS_PER_WORKER)
    for done, (index, result) in enumerate(finished, 1):
        results[missing[index]] = result
        progress("Compiling", done, len(tasks))
    return [result for result in results if result]


def _advice(results: list[tuple[_Target, Compiled | Skipped]]) -> list[Advice]:
    advice = []
    spills: dict[tuple[str, str, int], dict[Architecture, int]] = {}
    for target, result in results:
        spec = target.spec
        if isinstance(result, Skipped):
            message = f"{spec.name} has no {target.architecture} image: {result.reason}."
            advice.append(Advice(message, spec.file, spec.line))
        elif "resources" in result.image and (size := result.image["resources"]["spills"]):
            key = f"{spec.name}{target.signature.text}", spec.file, spec.line
            sizes = spills.setdefault(key, {})
            sizes[target.architecture] = max(size, sizes.get(target.architecture, 0))
    for (label, file, line), sizes in spills.items():
        message = (
            f"{label} spills up to {max(sizes.values())} bytes of registers to memory on "
            f"{', '.join(map(str, sizes))}. Keep fewer values alive, or allow more registers."
        )
        advice.append(Advice(message, file, line))
    return advice


def _oversized_blocks(results: list[tuple[_Target, Compiled | Skipped]]) -> list[Advice]:
    advice = {}
    for target, result in results:
        spec, signature = target.spec, target.signature
        general = target.program is signature.variants[-1].program
        if general and isinstance(result, Compiled) and "resources" in result.image:
            most = result.image["resources"]["max_threads"]
            if (threads := math.prod(spec.declaration.block or ())) > most:
                message = (
                    f"{spec.name}{signature.text} has a 'block' of {threads} threads, but only "
                    f"{most} can launch on {target.architecture}. Set launch_bounds={threads} "
                    "in cuda.jit, or use a smaller block."
                )
                advice[spec.name] = Advice(message, spec.file, spec.line)
    return list(advice.values())


def _kernel(spec: Spec, by_entry: dict[str, list[Image]]) -> Kernel:
    declared = spec.declaration
    return {
        "name": spec.name,
        "doc": spec.doc,
        "file": spec.file,
        "line": spec.line,
        "origin": spec.origin,
        "arguments": spec.arguments,
        "shapes": declared.shapes,
        "over": list(declared.over),
        "block": list(declared.block) if declared.block else None,
        "captured": spec.captured,
        "signatures": [_signature(spec, signature, by_entry) for signature in spec.signatures],
    }


def _signature(spec: Spec, lowered: Lowered, by_entry: dict[str, list[Image]]) -> Signature:
    general = lowered.variants[-1].program
    if general.entry not in by_entry:
        raise BuildError(
            f"{spec.where(lowered.text)}: none of the architectures can hold it. "
            "Add a cubin architecture, such as sm_80."
        )
    return {
        "text": lowered.text,
        "types": lowered.types,
        "parameters": lowered.parameters,
        "variants": [
            {
                "name": variant.name,
                "entry": variant.program.entry,
                "conditions": variant.conditions,
                "images": by_entry[variant.program.entry],
            }
            for variant in lowered.variants
        ],
        "options": asdict(general.options),
        "cooperative": general.cooperative,
        "carveout": lowered.carveout,
        "raises": lowered.raises,
    }


def _function(spec: Spec, by_entry: dict[str, list[Image]]) -> DeviceFunction:
    (lowered,) = spec.signatures
    return {
        "name": spec.name,
        "doc": spec.doc,
        "file": spec.file,
        "line": spec.line,
        "arguments": spec.arguments,
        "text": lowered.text,
        "types": lowered.types,
        "returns": lowered.returns,
        "options": asdict(lowered.variants[-1].program.options),
        "captured": spec.captured,
        "images": by_entry[spec.name],
    }
