"""Say why a wheel has no kernel for a dispatcher."""

import os

from .. import driver, images, routing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..interfaces import Module
    from ..manifest import Serves, Signature

_SHOWN = 3
_REMEDY = "To add it, run this program under `cubinet record --capture`, and build again."


def explain(module: str, stored: "list[Serves]", parts: dict[str, str], types: list[str]) -> str:
    """`stored` are the wheel's signatures for functions of the same name."""
    if not stored:
        return f"{module} has no kernel of this name. {_REMEDY}"
    if same := [each for each in stored if each["parts"] == parts]:
        nearest = min(same, key=lambda each: len(_other_types(each["types"], types)))
        differences = _other_types(nearest["types"], types)
        return f"{module} has it for other argument types: {_listed(differences)}. {_REMEDY}"
    differences = min((_other_parts(each["parts"], parts) for each in stored), key=len)
    return f"{module} was built from another version of it: {_listed(differences)}. {_REMEDY}"


def no_image(module: "Module", signature: "Signature") -> str | None:
    """Why the current GPU cannot run the signature. With no GPU, the launch says what is wrong."""
    from ..contexts import OnDevice
    from ..errors import CudaError, UnavailableError

    general = signature["variants"][-1]["images"]
    try:
        if routing.forced_device() == "cpu" or not driver.device_count():
            return _no_cpu_image(signature)
        with OnDevice(None) as context:
            capability, version = context.capability, driver.get("cuDriverGetVersion", ...)
    except UnavailableError:
        return _no_cpu_image(signature)
    except CudaError:
        return None
    usable, rejected = images.choose(general, capability, version, images.jit_refused())
    if usable:
        return None
    reasons = [f"{image['architecture']}: {reason}" for image, reason in rejected]
    needed = images.architecture_of(capability)
    return f'for no such GPU ({_listed(reasons)}). Add "{needed}" to `architectures`.'


def _no_cpu_image(signature: "Signature") -> str | None:
    """With no GPU, only `cubinet run` can do better than the wheel: it compiles for the CPU."""
    built = (image["architecture"] for image in signature["variants"][-1]["images"])
    if "_CUBINET_RUN" in os.environ and "cpu" not in built:
        return 'not for the CPU. Add "cpu" to `architectures`.'
    return None


def _other_types(built: list[str], given: list[str]) -> list[str]:
    if len(built) != len(given):
        return [f"{len(given)} arguments are given, and it takes {len(built)}"]
    return [
        f"argument {position} is {here}, and was {there}"
        for position, (there, here) in enumerate(zip(built, given, strict=True), 1)
        if here != there
    ]


def _other_parts(built: dict[str, str], found: dict[str, str]) -> list[str]:
    """Changed parts come first, since they are often why others are new or gone."""
    changed = [
        _change(name, built[name], value)
        for name, value in found.items()
        if built.get(name, value) != value
    ]
    new = [f"{name} is new" for name in found if name not in built]
    return changed + new + [f"{name} is gone" for name in built if name not in found]


def _change(name: str, was: str, now: str) -> str:
    if name.startswith("the code of "):
        if was.startswith("'source") and now.startswith("'source"):
            return f"{name} differs"
        return f"{name} differs, or has no source file to match and comes from another Python"
    if was.startswith("#") or now.startswith("#"):
        return f"{name} differs"
    return f"{name} is {now}, and was {was}"


def _listed(items: list[str]) -> str:
    more = [f"and {len(items) - _SHOWN} more"] if len(items) > _SHOWN else []
    return "; ".join(items[:_SHOWN] + more)
