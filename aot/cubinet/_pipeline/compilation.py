"""From a module's settings to its manifest and images."""

import functools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from cubinet_runtime.tables import pieces

from .._frontends import Frontend, Job
from .._model.manifest import Image, Manifest
from .._model.program import Advice, LoweredModule
from .._model.settings import ModuleSettings, Settings
from .._support.errors import BuildError, Failures, PartialError
from .._targets import Compiled
from . import advice, captures, images, manifests, optimization, start_frontend, tuning, vetting
from .build import Build, Progress
from .progress import progress_bar, report


@dataclass(frozen=True)
class Module:
    manifest: Manifest
    code: dict[str, bytes]  # by SHA-256
    advice: list[Advice]
    dependencies: list[str]

    def bytes_of(self, image: Image) -> bytes:
        """`code` holds an image and its large tables apart."""
        rest, cuts = self.code[image["sha256"]], image.get("tables", [])
        return b"".join(pieces(rest, cuts, lambda cut: self.code[cut["sha256"]]))


def compile_and_report(
    settings: Settings, module: ModuleSettings, jobs: int | None, frontend: Frontend
) -> Module:
    """`compile_module`, as the commands run it."""
    with progress_bar(module.name) as progress:
        compiled = compile_module(settings, module, jobs=jobs, progress=progress, frontend=frontend)
    report(compiled.manifest, compiled.advice)
    return compiled


def compile_module(
    settings: Settings,
    module: ModuleSettings,
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
    frontend: Frontend | None = None,
) -> Module:
    """Run all stages. `frontend` is one that the caller has started already, to save time."""
    stage = lowering(settings, module, jobs=jobs, progress=progress, frontend=frontend)
    with stage as (lowered, build, failures):
        tuned: tuning.Tuning = {}
        if not settings.check:  # checked code has no variants
            tuned, lowered = tuning.load(module, settings.root, lowered, build.architectures)
        return compile_lowered(module, lowered, build, failures, tuned)


@contextmanager
def lowering(
    settings: Settings,
    module: ModuleSettings,
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
    frontend: Frontend | None = None,
) -> Iterator[tuple[LoweredModule, Build, Failures]]:
    """The module's kernels, named and captured. The failures are those of the others."""
    with closing(frontend or start_frontend(module)) as frontend:
        if settings.check and module.captures:
            raise BuildError(
                f"{module.name} has captures, which hold no source to check. Check their kernels "
                "with `cubinet run --check -- COMMAND`, where COMMAND is what was recorded."
            )
        build = Build.prepare(
            frontend.tools(),
            settings.architectures,
            cpu_triple=settings.cpu_triple,
            jobs=jobs,
            progress=progress,
        )
        job = Job(settings, module, build.architectures, build.jobs, build.cache)
        failures = Failures()
        try:
            lowered = frontend.lower_module(job, functools.partial(build.progress, "Typing"))
        except PartialError as error:
            if not (error.rest and error.rest.specs):
                raise
            lowered, failures = error.rest, error.failures
    with captures.added_to(lowered, module, settings.root) as whole:
        yield whole, build, failures


def compile_lowered(
    module: ModuleSettings,
    lowered: LoweredModule,
    build: Build,
    failures: Failures | None = None,
    tuned: tuning.Tuning | None = None,
) -> Module:
    """Run the stages after the front end. They import neither its compiler nor the project."""
    failures = failures or Failures()
    signatures = optimization.optimize(lowered.specs, build, failures, tuned)
    results = vetting.vetted(images.compile_images(signatures, build, failures))
    failures.check()
    manifest = manifests.manifest_of(module, lowered.sources, signatures, results, build)
    if lowered.packages:
        manifest["packages"] = lowered.packages
    code = {made.image["sha256"]: made.code for _, made in results if isinstance(made, Compiled)}
    code |= {table.sha256: table.data for unit, _ in results for table in unit.program.tables}
    notes = [*lowered.advice, *(note for each in signatures for note in each.lowered.advice)]
    notes += advice.about_images(results)
    return Module(manifest, code, list(dict.fromkeys(notes)), lowered.dependencies)
