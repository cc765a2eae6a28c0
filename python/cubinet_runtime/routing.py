"""Decide whether a launch with no device array runs on the GPU or on the CPU."""

from . import _native, driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .interfaces import Kernel, Module

served: "Module"  # whose `cuda` this is: each module carries its own copy of this package


def forced_device() -> str | None:
    if _native.checked:
        return "cpu"
    choice = _native.device_setting()
    device = choice.strip().lower()
    if device == "check":  # which `cubinet run --check` sets, and older wheels refuse as well
        raise RuntimeError(
            f"{__name__.partition('._runtime')[0]} was built without checks, so `cubinet run "
            "--check` cannot check its kernels. Install a wheel from `cubinet build --check`."
        )
    if device not in ("", "cpu", "cuda"):
        raise ValueError(f'CUBINET_DEVICE is {choice!r}, but it must be "cpu" or "cuda".')
    return device or None


def runs_on_cpu(kernel: "Kernel") -> bool:
    images = kernel._entry["signatures"][0]["variants"][-1]["images"]
    if forced_device() is None and not any(image["architecture"] == "cpu" for image in images):
        return False
    return uses_cpu(kernel._module)


def uses_cpu(module: "Module") -> bool:
    """Whether the module works on the CPU where it has the choice. Warns the first time."""
    forced = forced_device()
    if forced:
        return forced == "cpu"
    if not module.cpu_fallback:
        reason = _reason_for_cpu(module.bundle.index["architectures"])
        if reason is None:
            return False
        module.warn_once(
            "cpu",
            f"{module.name} runs its kernels on the CPU. {reason} "
            "Set CUBINET_DEVICE=cpu to do so without this warning.",
        )
        module.cpu_fallback = True
    return True


def _reason_for_cpu(architectures: list[str]) -> str | None:
    if "cpu" not in architectures:
        return None
    if not any(name.startswith(("sm_", "compute_")) for name in architectures):
        return "It was built for no GPU."
    try:
        return None if driver.device_count() else "The driver sees no GPU."
    except RuntimeError as error:
        from .errors import ForkError, UnavailableError

        if isinstance(error, ForkError) or not isinstance(error, UnavailableError):
            raise  # there is a GPU, and its user should hear what is wrong
        return str(error).removesuffix(error.advice).strip()


def no_cpu_code(kernel: "Kernel") -> Exception:
    from .errors import NoImageError, error

    left_out = "cpu" in kernel._module.bundle.index["architectures"]
    return error(
        NoImageError,
        f"{kernel.__name__}() was not built for the CPU, which CUBINET_DEVICE asks for.",
        "Its author left it out of the `cpu` architecture: run it on a GPU."
        if left_out
        else 'Add "cpu" to `architectures` in [tool.cubinet], and rebuild the wheel.',
    )
