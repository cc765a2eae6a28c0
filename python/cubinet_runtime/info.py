"""Load kernels ahead of their first launch, and say what was loaded."""

from collections.abc import Sequence
from typing import Any

from . import _native, driver, images, routing, wording
from .contexts import Context, OnDevice
from .interfaces import Kernel
from .manifest import Variant


def load_all(kernels: Sequence[Kernel], device: int | None) -> None:
    if device is None and all(routing.uses_cpu(kernel._module) for kernel in kernels):
        return  # code for the CPU is linked in
    with OnDevice(device) as context:
        for kernel in kernels:
            for index, signature in enumerate(kernel._entry["signatures"]):
                for variant in range(len(signature["variants"])):
                    kernel._load(index, variant, context)


def describe(kernel: Kernel, device: int | None) -> list[dict[str, Any]]:
    indices = range(len(kernel._entry["signatures"]))
    if device is None and routing.runs_on_cpu(kernel):
        return [_signature(kernel, index, None) for index in indices]
    with OnDevice(device) as context:
        return [_signature(kernel, index, context) for index in indices]


def _signature(kernel: Kernel, index: int, context: Context | None) -> dict[str, Any]:
    signature = kernel._entry["signatures"][index]
    names, variants = [argument["name"] for argument in kernel._entry["arguments"]], []
    for position, variant in enumerate(signature["variants"]):
        if context is None:
            choice, usage = _on_cpu(kernel, variant)
        elif function := kernel._load(index, position, context):
            choice, usage = _on_gpu(function, context)
        else:
            usage = _unmeasured(None)
        rank = max(1, len(kernel._entry["over"]))
        usage["block"] = tuple(kernel._entry["block"] or _native.shape_block(usage["block"], rank))
        variants.append(
            {
                "name": variant["name"],
                "summary": f"It {wording.variant_in_words(variant)}.",
                "conditions": [wording.condition_in_words(c, names) for c in variant["conditions"]],
                "tuned": variant.get("tuned", False),
                **usage,
                **({"mapping": variant["mapping"]} if "mapping" in variant else {}),
                "launches": kernel._launches(index, position),
            }
        )
    return {
        "signature": signature["text"],
        **choice,
        **usage,
        "cooperative": signature["cooperative"],
        "notes": list(signature.get("notes", ())),
        "tuned_on": list(signature.get("tuned", {}).get(usage["image"], ())),
        "variants": variants,
    }


def _on_gpu(function: driver.Function, context: Context) -> tuple[dict[str, Any], dict[str, Any]]:
    choice = {
        "device": str(context),
        "reason": images.why_chosen(function.image, context.capability),
        "rejected": {image["architecture"]: reason for image, reason in function.rejected},
    }
    _, threads = driver.call(
        "cuOccupancyMaxPotentialBlockSize", ..., ..., function.handle, None, 0, function.max_large
    )
    return choice, {
        "image": function.image["architecture"],
        "registers": function.attribute(driver.REGISTERS),
        "shared": function.attribute(driver.STATIC_SHARED),
        "local": function.attribute(driver.LOCAL),
        "max_threads": function.max_asked,
        "block": threads,
    }


def _on_cpu(kernel: Kernel, variant: Variant) -> tuple[dict[str, Any], dict[str, Any]]:
    limits = _native.cpu_limits(variant["entry"])
    if limits is None and variant["name"] == "general":
        raise routing.no_cpu_code(kernel)
    reason = "CUBINET_DEVICE asks for it" if routing.forced_device() else "no GPU can be used"
    usage = _unmeasured("cpu", *limits) if limits else _unmeasured(None)
    return {"device": "cpu", "reason": reason, "rejected": {}}, usage


def _unmeasured(
    image: str | None, block: int = 0, max_threads: int = 0, shared: int = 0
) -> dict[str, Any]:
    """The usage of a variant that is on no GPU. With no image, it gives way to the next."""
    sizes = {"shared": shared, "local": None, "max_threads": max_threads, "block": block}
    return {"image": image, "registers": None, **sizes}
