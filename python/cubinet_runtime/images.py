"""Decide which images a GPU and its driver can run, and which is best. Touches no driver."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, TypeVar

    Image = TypeVar("Image", bound=Mapping[str, Any])

# Tegra and other parts whose machine code is compatible with no neighbour's.
_ISOLATED = {(5, 3), (6, 2), (7, 2), (8, 7), (8, 8), (10, 1), (11, 0)}
_RENAMED = {(10, 1): (11, 0)}
# PTX versions that are not numbered after their CUDA release, as ISA 8.N is after 12.N.
_ISA_RELEASES = {(8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9)}
# Parts that also run their family's cubins, from this CUDA release on. Those are tried last.
_JOINED = {(8, 7): (13, 2)}
# GPUs that came after the first release of their major version of CUDA, by the one that knows them.
_INTRODUCED = {
    (10, 0): (12, 8), (10, 1): (12, 8), (12, 0): (12, 8), (10, 3): (12, 9), (12, 1): (12, 9),
}  # fmt: skip
_SMALL_PARAMETERS = 4096  # bytes; more need CUDA 12.1
# The first driver branch for each CUDA release.
DRIVERS = {
    (12, 0): 525, (12, 1): 530, (12, 2): 535, (12, 3): 545, (12, 4): 550, (12, 5): 555,
    (12, 6): 560, (12, 7): 565, (12, 8): 570, (12, 9): 575, (13, 0): 580, (13, 1): 590,
}  # fmt: skip


def choose(
    images: "Iterable[Image]", capability: tuple[int, int], driver: int, no_jit: bool = False
) -> "tuple[list[Image], list[tuple[Image, str]]]":
    """The images to try, best first, and the others with the reason for each.

    `driver` is the driver's CUDA version as it reports it: 12040 for 12.4.
    """
    usable, rejected = [], []
    for image in images:
        reason = _objection(image, capability, cuda_release(driver), no_jit)
        if reason:
            rejected.append((image, reason))
        else:
            usable.append(image)
    return sorted(usable, key=_merit, reverse=True), rejected


def choose_for(
    variant: "Mapping[str, Any]",
    signature: "Mapping[str, Any]",
    capability: tuple[int, int],
    driver: int,
    no_jit: bool = False,
) -> "tuple[list[Any], list[tuple[Any, str]]]":
    """As `choose`, for what the variant needs of the driver, and with the last resorts.

    No variant makes the driver compile where the general one has a cubin.
    """
    usable, rejected = choose(variant["images"], capability, driver, no_jit)
    if usable and "isa" in usable[0]:
        general, _ = choose(signature["variants"][-1]["images"], capability, driver, no_jit)
        if general and "isa" not in general[0]:
            return [], rejected + [(image, "the general variant has a cubin") for image in usable]
    if usable and "tuned" in signature:
        general, _ = choose(signature["variants"][-1]["images"], capability, driver, no_jit)
        if general and usable[0]["architecture"] != (own := general[0]["architecture"]):
            return [], rejected + [(image, f"it was not chosen for {own}") for image in usable]
    if capability in _JOINED and cuda_release(driver) >= _JOINED[capability]:
        neighbour = capability[0], capability[1] - 1
        shared, _ = choose([image for image, _ in rejected], neighbour, driver, no_jit=True)
        usable, rejected = usable + shared, [each for each in rejected if each[0] not in shared]
    if cuda_release(driver) < (needed := _oldest_for_parameters(variant, signature)):
        reason = f"its parameters need a driver for {describe_driver(needed)} or newer"
        return [], rejected + [(image, reason) for image in usable]
    return usable, rejected


def jit_refused() -> bool:
    return os.environ.get("CUBINET_NO_JIT", "").strip().lower() not in ("", "0", "false", "no")


def why_chosen(image: "Mapping[str, Any]", capability: tuple[int, int]) -> str:
    kind, target, _ = parse(image["architecture"])
    if kind == "compute":
        return f"no cubin fits {architecture_of(capability)}, so the driver compiles this PTX"
    if _same(target, capability):
        return "it was built for exactly this GPU"
    return f"it is the newest cubin that {architecture_of(capability)} runs"


def oldest_cuda_for(
    image: "Mapping[str, Any]", variant: "Mapping[str, Any]", signature: "Mapping[str, Any]"
) -> tuple[int, int]:
    """The CUDA version of the oldest driver that runs a variant's image on the image's own GPU."""
    gpu = _INTRODUCED.get(parse(image["architecture"])[1], (12, 0))
    return max(oldest_cuda(image), gpu, _oldest_for_parameters(variant, signature))


def _oldest_for_parameters(
    variant: "Mapping[str, Any]", signature: "Mapping[str, Any]"
) -> tuple[int, int]:
    parameters = variant.get("parameters") or signature.get("parameters", ())
    size = sum(last["offset"] + last["size"] for last in parameters[-1:])
    return (12, 1) if size > _SMALL_PARAMETERS else (12, 0)


def oldest_cuda(image: "Mapping[str, Any]") -> tuple[int, int]:
    """The CUDA version of the oldest driver that loads a cubin or PTX."""
    if "isa" in image:
        major, minor = image["isa"]
        return max((12, 0), _ISA_RELEASES.get((major, minor), (major + 4, minor)))
    return max(12, image["cuda"][0]), 0


def describe_driver(release: tuple[int, int]) -> str:
    text = "CUDA {}.{}".format(*release)
    return f"{text} (driver {DRIVERS[release]})" if release in DRIVERS else text


def cuda_release(driver: int) -> tuple[int, int]:
    return driver // 1000, driver % 1000 // 10


def architecture_of(capability: tuple[int, int]) -> str:
    return "sm_{}{}".format(*capability)


def parse(architecture: str) -> tuple[str, tuple[int, int], str]:
    """Split "sm_100f" into "sm", (10, 0) and "f"."""
    kind, _, target = architecture.partition("_")
    digits = target.rstrip("af")
    return kind, divmod(int(digits or 0), 10), target[len(digits) :]


def _merit(image: "Mapping[str, Any]") -> tuple[object, ...]:
    kind, target, suffix = parse(image["architecture"])
    return kind == "sm", _RENAMED.get(target, target), ("", "f", "a").index(suffix)


def _same(target: tuple[int, int], capability: tuple[int, int]) -> bool:
    return _RENAMED.get(target, target) == _RENAMED.get(capability, capability)


def _objection(
    image: "Mapping[str, Any]", capability: tuple[int, int], driver: tuple[int, int], no_jit: bool
) -> str | None:
    kind, target, suffix = parse(image["architecture"])
    if kind == "cpu":
        return "it runs on the processor, with host arrays only"
    if kind not in ("sm", "compute"):
        return "LTO-IR is for linking and cannot be launched"
    name = architecture_of(target)
    if not _same(target, capability):
        if suffix == "a":
            return f"it runs only on {name}"
        if target > capability:
            return f"it needs {name} or newer"
        if kind == "sm" or suffix == "f":
            if target in _ISOLATED:
                return f"it runs only on {name}"
            if target[0] != capability[0]:
                return f"it runs only on compute capability {target[0]}.x"
            if capability in _ISOLATED:
                return f"{architecture_of(capability)} runs only machine code built for itself"
    if oldest_cuda(image) > driver:
        return f"it needs a driver for {describe_driver(oldest_cuda(image))} or newer"
    if kind == "compute" and no_jit:
        return "CUBINET_NO_JIT refuses PTX"
    return None
