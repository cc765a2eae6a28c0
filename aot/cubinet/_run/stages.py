"""Run the pipeline for what the cache lacks. A warm run never imports this file."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._frontends.numba_cuda import live, tools
from .._model import bundle
from .._model.architectures import CPU, Architecture, oldest_capability
from .._model.program import Spec
from .._pipeline import signature
from .._pipeline.build import Build
from .._support.errors import BuildError
from .._targets.cpu.table import descriptor_symbol
from .._targets.cuda import compilers
from .loading import Packed


class Stages:
    def __init__(
        self, capabilities: Sequence[tuple[int, int]], root: Path, *, check: bool = False
    ) -> None:
        """With no capabilities, the code is for `cpu`."""
        listed = list(dict.fromkeys(map(_architecture, capabilities))) or [CPU]
        self._build = Build.prepare(tools(), listed, jobs=1)
        self._capability = oldest_capability(listed)
        self._root = root
        self._check = check

    def compile(
        self,
        dispatcher: Any,
        signatures: Sequence[tuple[Any, ...]],
        lowered: Callable[[tuple[Any, ...], Spec], None],
    ) -> tuple[Packed, bool]:
        """The kernel, and whether the dispatcher's content is all that decides it."""
        specs, warned = [], list[Warning]()
        for types in signatures:
            arguments = dispatcher, types, self._capability, self._build.cache, self._root
            specs.append(live.lower_signature(*arguments, check=self._check, warned=warned))
            lowered(types, specs[-1])
        spec = replace(specs[0], signatures=[each.signatures[0] for each in specs])
        links = [link for each in spec.signatures for link in each.program.links]
        return self.pack(spec), not warned and all(link.builtin for link in links)

    def pack(self, spec: Spec) -> Packed:
        """Run the stages after the front end."""
        module = signature.compile_spec(spec, self._build)
        objects = {
            entry: (descriptor_symbol(entry), module.bytes_of(image))
            for entry, image in bundle.images_of(module.manifest)
            if image["architecture"] == "cpu"
        }
        advice = [note for each in spec.signatures for note in each.advice]
        code = bundle.pack(module.manifest, module.code)
        return Packed(code, objects, pickle.dumps(spec), advice)

    def check_device(self, function: Any, types: tuple[Any, ...], returns: Any) -> bool:
        """Raise what compiling a device function would. False if Numba has warned."""
        return live.check_device_function(function, types, returns, self._capability)

    def ptx(self, spec: Spec) -> bytes:
        """That of the general variant, for the oldest of the GPUs."""
        if self._check:
            raise BuildError("a program that launches a kernel's PTX itself cannot be checked.")
        major, minor = self._capability
        build = replace(self._build, architectures=(Architecture("compute", 10 * major + minor),))
        module = signature.compile_spec(spec, build)
        (kernel,) = module.manifest["kernels"].values()
        return module.bytes_of(kernel["signatures"][0]["variants"][-1]["images"][0])


def _architecture(capability: tuple[int, int]) -> Architecture:
    """A cubin, or for a GPU that is newer than the toolkit, the newest PTX."""
    number, known = 10 * capability[0] + capability[1], compilers.toolkit().architectures
    if number in known or number < min(known):
        return Architecture("sm", number)
    return Architecture("compute", max(each for each in known if each < number))
