"""What `cubinet inspect` knows: a wheel's manifests, with the loader's verdicts added."""

import copy
from dataclasses import dataclass
from typing import Any

from cubinet_runtime import images, wording

from .wheel_reader import Wheel

_NEWEST = (999, 0)


@dataclass(frozen=True)
class Machine:
    capability: tuple[int, int]
    cuda: tuple[int, int] | None  # the driver's version; None for one that is new enough
    no_jit: bool


def report(wheel: Wheel, machine: Machine | None) -> dict[str, Any]:
    result = {
        "wheel": wheel.path.name,
        "size": wheel.path.stat().st_size,
        "tags": wheel.tags,
        "tools": wheel.tools,
        "modules": [_module(copy.deepcopy(each), machine) for each in wheel.modules.values()],
    }
    if machine:
        result["machine"] = {
            "gpu": images.architecture_of(machine.capability),
            "driver": machine.cuda and _driver(machine.cuda),
            "no_jit": machine.no_jit,
        }
    return result


def _module(manifest: Any, machine: Machine | None) -> Any:
    floors = []
    for kernel in manifest["kernels"].values():
        for signature in kernel["signatures"]:
            for variant in signature["variants"]:
                variant["summary"] = f"It {wording.variant_in_words(variant)}."
                loadable = [image for image in variant["images"] if _is_for_gpu(image)]
                oldest = [images.oldest_cuda_for(each, variant, signature) for each in loadable]
                for image, cuda in zip(loadable, oldest, strict=True):
                    image["oldest_driver"] = _driver(cuda)
                if loadable and variant is signature["variants"][-1]:  # the others give way
                    floors.append(min(oldest))
                if machine:
                    variant["choice"] = _choice(variant, signature, machine)
    manifest["oldest_driver"] = _driver(max(floors)) if floors else None
    return manifest


def _is_for_gpu(image: Any) -> bool:
    return images.parse(image["architecture"])[0] in ("sm", "compute")


def _driver(cuda: tuple[int, int]) -> dict[str, Any]:
    return {"cuda": "{}.{}".format(*cuda), "driver": images.DRIVERS.get(cuda)}


def _choice(variant: Any, signature: Any, machine: Machine) -> dict[str, Any]:
    major, minor = machine.cuda or _NEWEST
    version = major * 1000 + minor * 10
    usable, rejected = images.choose_for(
        variant, signature, machine.capability, version, machine.no_jit
    )
    return {
        "image": usable[0]["architecture"] if usable else None,
        "reason": images.why_chosen(usable[0], machine.capability) if usable else "no image fits",
        "rejected": {image["architecture"]: reason for image, reason in rejected},
    }
