"""The errors of the driver and the loader, each with what to do about it."""

from . import _native, images

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .manifest import Image


class CudaError(RuntimeError):
    """Something failed on the way to the GPU, or on it."""

    call: str | None = None
    """The driver function that failed."""
    code: int | None = None
    """The status that it returned."""
    name: str | None = None
    """That status by name, such as "CUDA_ERROR_OUT_OF_MEMORY"."""
    advice: str = ""
    """What to do. The message ends with it."""
    sticky: bool = False
    """Whether all further work in the context fails, until the process is restarted."""

    @property
    def msg(self) -> str:
        """The message, under Numba's name for it."""
        return str(self)


class LimitError(ValueError, CudaError):
    """A launch exceeds what the kernel or the GPU allows. Under Numba, the driver says so."""


class UnavailableError(CudaError):
    """This process cannot use a GPU."""


class DriverNotFoundError(UnavailableError):
    """There is no NVIDIA driver, or only the toolkit's stub of it."""


class DriverTooOldError(UnavailableError):
    """The driver is from before CUDA 12.0."""


class NoDeviceError(UnavailableError):
    """The driver sees no GPU."""


class ForkError(UnavailableError):
    """This process was forked from one that had started the driver."""


class NoImageError(CudaError):
    """None of a kernel's images runs on this GPU and driver."""


class CheckError(RuntimeError):
    """A checked kernel has done what would corrupt memory, race or hang on a GPU."""

    kind: str = ""
    """One of bounds, race, unwritten, barrier, mask, shuffle, misaligned, raise and hang."""
    kernel: str = ""
    array: str | None = None
    index: tuple[int | None, ...] | None = None
    """None stands for a slice."""
    shape: tuple[int, ...] | None = None
    accesses: "Sequence[dict[str, Any]]" = ()
    """One or two, each with `action`, `thread`, `block`, and a `stack` of (file, line, function,
    text) that starts at the innermost function."""


class FallbackWarning(RuntimeWarning):
    """A kernel runs from PTX because no cubin fits, or on the CPU because there is no GPU."""


_NOT_INITIALIZED = 3
_STICKY = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}
_RESTART = (
    "The context is unusable now, so restart the process. The cause may be earlier work, by any "
    "library: CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer will find it."
)
_SPAWN = (
    'Start worker processes with the "spawn" or "forkserver" method, or fork before any GPU work.'
)
_CAPTURE = "That is not allowed while a CUDA graph is captured. Do it before the capture begins."
_DEFAULT_ADVICE = "If trying again does not help, check the GPU's health with nvidia-smi."
_ADVICE = {
    1: "Check the stream, the pointers and the launch configuration.",
    2: "Free some GPU memory, for example an array library's cache, and try again.",
    3: f"If this process was forked after CUDA had started, it cannot use it. {_SPAWN}",
    4: "The process is exiting. Finish GPU work before that.",
    34: "The libcuda.so.1 that was found is the toolkit's stub. Take the stubs folder out of "
    "LD_LIBRARY_PATH, and install the NVIDIA driver.",
    46: "Another process holds the GPU in exclusive mode. Wait for it, or use another GPU.",
    100: "Check nvidia-smi and CUDA_VISIBLE_DEVICES; a container must be started with GPU access.",
    101: "No visible GPU has that number. Check CUDA_VISIBLE_DEVICES.",
    201: "The context has been destroyed, or a stream belongs to another one.",
    221: "The driver's PTX compiler is missing. Install it, or build a cubin for this GPU.",
    222: "Update the driver, or build a cubin for this GPU.",
    223: "Unset CUDA_DISABLE_PTX_JIT, or build a cubin for this GPU.",
    400: "Check that the stream still exists and belongs to the arrays' device and context.",
    600: "That work is not done yet. Synchronize the event or the stream first.",
    701: "Use a smaller block, or less shared memory.",
    709: "The context was reset or destroyed, and its arrays and streams with it. Make them again.",
    712: "That memory, or a page of it, is pinned already.",
    720: "Use fewer blocks, or let forall() size the grid.",
    803: "The driver's library and its kernel module differ. Reboot, or reinstall the driver.",
    804: "This GPU does not support the forward-compatibility package. Take it out of "
    "LD_LIBRARY_PATH, or update the driver.",
    **dict.fromkeys(
        [200, 209, 218, 300, 302, 303, 500], "Reinstall the wheel, or rebuild it for this GPU."
    ),
    **dict.fromkeys(range(900, 909), _CAPTURE),
    **dict.fromkeys(_STICKY, _RESTART),
}


def error(cls: type[CudaError], problem: str, advice: str, **details: object) -> CudaError:
    made = cls(problem + ("" if problem.endswith("\n") else " ") + advice)
    vars(made).update(advice=advice, **details)
    return made


def from_status(call: str, code: int) -> CudaError:
    name, text = _native.describe_status(code)
    name = name or f"error {code}"
    cls = UnavailableError if call == "cuInit" else CudaError
    if code == _NOT_INITIALIZED:  # what a fork's child hears, whichever library started the driver
        cls = ForkError
    return error(
        {34: DriverNotFoundError, 100: NoDeviceError}.get(code, cls),
        f"{call} failed with {name} ({code}){f': {text}' if text else ''}.",
        _ADVICE.get(code, _DEFAULT_ADVICE),
        call=call,
        code=code,
        name=name,
        sticky=code in _STICKY,
    )


def no_library(reason: str) -> CudaError:
    return error(
        DriverNotFoundError,
        f"The NVIDIA driver was not found ({reason}).",
        "Install it; a container must be started with GPU access.",
    )


def missing_symbol(name: str) -> CudaError:
    return error(
        DriverTooOldError,
        f"The NVIDIA driver has no {name}.",
        f"Update it to one for {images.describe_driver((12, 0))} or newer.",
        call=name,
    )


def forked() -> CudaError:
    return error(
        ForkError, "CUDA had started before this process was forked, so it cannot use it.", _SPAWN
    )


def during_capture(problem: str, advice: str) -> CudaError:
    return error(
        CudaError,
        f"{problem} while a CUDA graph is captured.",
        advice,
        code=900,
        name="CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
    )


def not_cooperative(kernel: str, device: str) -> CudaError:
    return error(
        CudaError,
        f"{kernel}() synchronises its whole grid, but {device} has no cooperative launch.",
        "Run it on another GPU, or outside MPS.",
    )


def wrong_parameters(entry: str, expected: list[list[int]], found: list[list[int]]) -> CudaError:
    return error(
        CudaError,
        f"The parameters of {entry} have the offsets and sizes {found}, but the manifest says "
        f"{expected}.",
        "The wheel is damaged: reinstall or rebuild it.",
        call="cuFuncGetParamInfo",
    )


def no_image(
    kernel: str,
    device: str,
    capability: tuple[int, int],
    driver: int,
    rejected: "list[tuple[Image, str]]",
) -> CudaError:
    release = images.describe_driver(images.cuda_release(driver))
    lines = [f"{kernel}() has no image that runs on {device}, with {release}:"]
    lines += [f"  {image['architecture']}: {reason}" for image, reason in rejected]
    wanted = images.architecture_of(capability)
    if any(image["architecture"] == wanted for image, _ in rejected):
        advice = f"Update the driver, or rebuild {wanted} with a toolkit that the driver supports."
    else:
        advice = f'Add "{wanted}" to `architectures` in [tool.cubinet], and rebuild the wheel.'
    return error(NoImageError, "\n".join(lines) + "\n", advice)
