"""Compile one signature of the catalogue, with and without its candidates. It is a script."""

import pickle
import sys
from pathlib import Path

from .._frontends.numba_cuda import tools
from .._model import architectures, bundle
from .._model.program import LoweredModule, Spec
from .._model.settings import ModuleSettings
from .._pipeline import tuning
from .._pipeline.build import Build
from .._pipeline.compilation import compile_lowered
from .._support.errors import BuildError
from .._targets.cpu.table import descriptor_symbol
from . import hazards
from .catalogue import Catalogue, Code, Trial, store


def trial_of(catalogue: Catalogue, code: str, gpu: str, *, mapped: bool) -> Trial:
    spec: Spec = pickle.loads((catalogue.folder / f"{code}.spec").read_bytes())
    image = tuning.image_for(gpu, architectures.parse(catalogue.architectures))
    if image is None:
        return Trial(f"it ran on {gpu}, which the project's `architectures` do not cover")
    hazard, sums = hazards.examine(spec.signatures[0])
    if hazard:
        return Trial(hazard)
    build = Build.prepare(tools(), architectures.parse(image))
    everything = {code: {image: tuning.Verdict(None)}}
    try:
        return Trial(
            "", [_code(spec, build, each) for each in [{}, everything][: 1 + mapped]], sums
        )
    except BuildError as error:
        return Trial(f"its candidates did not compile ({error})")


def _code(spec: Spec, build: Build, tuned: tuning.Tuning) -> Code:
    lowered = LoweredModule([spec], [], {}, [])
    module = compile_lowered(ModuleSettings("kernels"), lowered, build, tuned=tuned)
    objects = {
        entry: (descriptor_symbol(entry), module.bytes_of(image))
        for entry, image in bundle.images_of(module.manifest)
        if image["architecture"] == "cpu"
    }
    return bundle.pack(module.manifest, module.code), objects


def main(folder: str, code: str, gpu: str, mapped: str, name: str) -> None:
    store(Path(folder, name), trial_of(Catalogue(Path(folder)), code, gpu, mapped=mapped == "1"))


if __name__ == "__main__":
    main(*sys.argv[1:])
