"""What the images tell their author to fix."""

import math

from .._model.architectures import Architecture
from .._model.program import Advice
from .._targets import Compiled, Skipped
from .images import Results


def about_images(results: Results) -> list[Advice]:
    return _skips_and_spills(results) + _oversized_blocks(results)


def _skips_and_spills(results: Results) -> list[Advice]:
    advice = []
    spills: dict[tuple[str, str, int], dict[Architecture, int]] = {}
    for unit, result in results:
        spec = unit.signature.spec
        if isinstance(result, Skipped):
            message = f"{spec.name} has no {unit.architecture} image: {result.reason}."
            advice.append(Advice(message, spec.file, spec.line))
        elif unit.program.recursive:  # the registers that a call saves would count as spills
            continue
        elif "resources" in result.image and (size := result.image["resources"]["spills"]):
            key = f"{spec.name}{unit.signature.lowered.text}", spec.file, spec.line
            sizes = spills.setdefault(key, {})
            sizes[unit.architecture] = max(size, sizes.get(unit.architecture, 0))
    for (label, file, line), sizes in spills.items():
        message = (
            f"{label} spills up to {max(sizes.values())} bytes of registers to memory on "
            f"{', '.join(map(str, sizes))}. Keep fewer values alive, or allow more registers."
        )
        advice.append(Advice(message, file, line))
    return advice


def _oversized_blocks(results: Results) -> list[Advice]:
    advice = {}
    for unit, result in results:
        spec, signature = unit.signature.spec, unit.signature
        general = unit.program is signature.variants[-1].program
        if general and isinstance(result, Compiled) and "resources" in result.image:
            most = result.image["resources"]["max_threads"]
            if (threads := math.prod(spec.declaration.block or ())) > most:
                message = (
                    f"{spec.name}{signature.lowered.text} has a 'block' of {threads} threads, "
                    f"but only {most} can launch on {unit.architecture}. "
                    f"Set launch_bounds={threads} in cuda.jit, or use a smaller block."
                )
                advice[spec.name] = Advice(message, spec.file, spec.line)
    return list(advice.values())
