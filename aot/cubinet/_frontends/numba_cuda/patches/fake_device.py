"""Answer what the author's code asks `numba.cuda` about the GPU, at import."""

from collections.abc import Sequence

from numba import cuda
from numba.cuda.cudadrv.error import CudaSupportError

from ...._model.architectures import CPU, Architecture
from ...sandbox import machinery
from ...sandbox.guesses import answers
from ...sandbox.stubs import Stub

_NO_GPU = "a build has no GPU to ask"
_NO_MEMORY = "that needs a GPU, and the address of a device array means nothing in a wheel"
_NEWEST = (12, 0)  # stands for the GPUs that would compile the PTX
_QUERIES = (
    "detect", "stream", "default_stream", "legacy_default_stream", "per_thread_default_stream",
    "external_stream", "event", "synchronize", "close", "is_bfloat16_supported", "is_fp8_supported",
)  # fmt: skip
_ALLOCATORS = ("to_device", "device_array", "device_array_like", "as_cuda_array")


class _Device(Stub):
    """Every attribute is a stub, but for the capability, which is one of those being built for."""

    capabilities: Sequence[tuple[int, int]] = ()

    @property
    def compute_capability(self) -> tuple[int, int]:
        reason = "the module is built for GPUs of several capabilities"
        if len(self.capabilities) == 1:
            return self.capabilities[0]
        return answers.ask("the compute capability", reason, self.capabilities, complete=True)


class _Devices(Stub):
    def __getitem__(self, index: object) -> Stub:
        return self.current  # type: ignore[no-any-return]


def _note_driver_errors() -> None:
    """The author's code may catch one, and so take a path that it would not take with a GPU."""

    def initialize(error: CudaSupportError, *args: object) -> None:
        ImportError.__init__(error, *args)
        frame = answers.caller()
        while frame.f_back and machinery.is_machinery(frame) and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        if not machinery.is_machinery(frame):
            answers.note_failure("an error of the driver", _NO_GPU, frame)

    CudaSupportError.__init__ = initialize


def install(architectures: Sequence[Architecture]) -> None:
    """Replace the names of `numba.cuda` that would start the driver."""
    _note_driver_errors()
    listed = {item.capability for item in architectures if item != CPU} or {(7, 5)}
    if any(item.kind == "compute" and not item.suffix for item in architectures):
        listed.add(max(_NEWEST, *listed))
    _Device.capabilities = sorted(listed)
    device, devices = _Device("device", _NO_GPU), _Devices("cuda.gpus", _NO_GPU)
    context = Stub("cuda.current_context()", _NO_GPU)
    vars(devices)["current"] = vars(context)["device"] = vars(device)["_device"] = device
    vars(cuda).update(
        {name: Stub(f"cuda.{name}", _NO_GPU) for name in _QUERIES},
        **{name: Stub(f"cuda.{name}", _NO_MEMORY) for name in _ALLOCATORS},
        is_available=lambda: True,  # wherever the kernels will run
        gpus=devices,
        list_devices=lambda: devices,
        get_current_device=lambda: device,
        select_device=lambda device_id: device,
        current_context=lambda devnum=None: context,
    )
