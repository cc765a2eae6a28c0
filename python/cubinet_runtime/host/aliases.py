"""The submodules of `numba.cuda` through which programs reach its classes."""

from types import SimpleNamespace

from .. import errors
from . import devices as _devices
from .array import DeviceNDArray
from .events import Event
from .mapping import ManagedNDArray, MappedNDArray
from .streams import Stream

devicearray = SimpleNamespace(
    DeviceNDArray=DeviceNDArray,
    DeviceNDArrayBase=DeviceNDArray,
    ManagedNDArray=ManagedNDArray,
    MappedNDArray=MappedNDArray,
    is_cuda_ndarray=lambda obj: isinstance(obj, DeviceNDArray | ManagedNDArray | MappedNDArray),
)
_errors = {
    "CudaAPIError": errors.CudaError,
    "CudaDriverError": errors.CudaError,
    "CudaRuntimeError": errors.CudaError,
    "CudaSupportError": errors.UnavailableError,
}
cudadrv = SimpleNamespace(
    devicearray=devicearray,
    devices=SimpleNamespace(gpus=_devices.gpus, get_context=_devices.current_context),
    driver=SimpleNamespace(Device=_devices.Device, Event=Event, Stream=Stream, **_errors),
    error=SimpleNamespace(**_errors),
)
