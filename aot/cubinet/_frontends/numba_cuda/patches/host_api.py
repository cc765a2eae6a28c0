"""With no GPU, put cubinet's host API in the place of Numba's, with arrays in host memory."""

import inspect
from contextlib import nullcontext
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import api, compiler, dispatcher, types
from numba.cuda.cudadrv import devicearray, devices, driver
from numba.cuda.np import numpy_support


def install(ours: Any) -> None:
    """`ours` is the `cuda` of a module that works on the CPU."""
    from cubinet_runtime.host import events, streams  # which need the launcher

    for name in ours.__all__:
        theirs = vars(api).get(name)
        if theirs is not None and theirs is vars(cuda).get(name) and not inspect.ismodule(theirs):
            vars(api)[name] = vars(cuda)[name] = getattr(ours, name)
    cuda.is_available = lambda: True
    cuda.cuda_error = lambda: None
    # What Numba's own kernels, ufuncs and dispatchers have imported, or ask the driver.
    dispatcher.get_current_device = compiler.get_current_device = ours.get_current_device
    dispatcher.get_context = devices.get_context = ours.current_context
    devices.gpus = ours.gpus
    type(ours.gpus[0])._device = property(lambda self: self)  # Numba's `gpus` holds wrappers
    devices.reset = lambda: None
    devices._runtime.ensure_context = nullcontext
    driver.driver.get_device = lambda devnum=0: ours.gpus[devnum]
    driver.Stream, driver.Event = streams.Stream, events.Event
    driver._to_core_stream = lambda stream: SimpleNamespace(handle=0)
    devicearray.DeviceNDArray = devicearray.DeviceNDArrayBase = _array_class(ours)
    devicearray.MappedNDArray = ours.devicearray.MappedNDArray
    devicearray.ManagedNDArray = ours.devicearray.ManagedNDArray
    _extend(ours.DeviceNDArray)
    for shared in devicearray.MappedNDArray, devicearray.ManagedNDArray:
        shared.__cuda_array_interface__ = property(
            lambda self: self._on_device().__cuda_array_interface__
        )


@dataclass(frozen=True)
class _Memory:
    """An array's `gpu_data`. Those of two views that start at one address are equal."""

    device_pointer: int
    owner: Any = field(compare=False)
    __cuda_memory__ = True


def _extend(array: Any) -> None:
    """Give our arrays the private names that Numba reads from its own."""
    from cubinet_runtime.host import protocols  # which needs the launcher

    array.__cuda_array_interface__ = property(protocols.interface_on_host)
    array.__cuda_ndarray__ = array.__cuda_memory__ = True
    array._numba_type_ = property(_numba_type)
    array.device_pointer = property(lambda self: self._address)
    array.gpu_data = property(lambda self: _Memory(self._address, self))


def _numba_type(array: Any) -> Any:
    """By the rule for Numba's arrays, in which a record of its own has no axis."""
    element = numpy_support.from_dtype(array.dtype)
    if array.dtype.names and not array.ndim:
        return element
    orders = [] if 0 in array.strides and array.size else ["C", "F"]
    layout = next((order for order in orders if array.flags[f"{order}_CONTIGUOUS"]), "A")
    return types.Array(element, array.ndim, layout)


def _array_class(ours: Any) -> type:
    """Stands for Numba's class: our arrays are its instances, and it has Numba's constructor."""

    class Kind(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, ours.DeviceNDArray)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return _construct(ours, *args, **kwargs)

    return Kind("DeviceNDArray", (), {"__module__": devicearray.__name__})


def _construct(
    ours: Any, shape: Any, strides: Any, dtype: Any, stream: Any = 0, gpu_data: Any = None
) -> Any:
    if gpu_data is None:
        return ours.device_array(shape, dtype, strides, stream=stream)
    dtype = np.dtype(dtype)
    interface = {
        "shape": tuple(np.atleast_1d(shape).tolist()),
        "strides": tuple(np.atleast_1d(strides).tolist()),
        "data": (gpu_data.device_pointer, False),
        "typestr": f"|V{dtype.itemsize}",
        "version": 3,
    }
    memory = np.asarray(SimpleNamespace(__array_interface__=interface, owner=gpu_data))
    return ours.as_cuda_array(memory.view(dtype)).bind(stream)
