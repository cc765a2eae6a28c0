"""Imitations of array libraries, each offering just what the real one does.

Their memory comes from whichever driver is loaded, so the protocols are tried on a GPU too.
A test makes an array misbehave by setting its attributes.
"""

import copy
import math
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import producer

CPU, CUDA, PINNED, MANAGED = 1, 2, 3, 13
READ_ONLY, COPIED = 1, 2
BFLOAT16 = (4, 16, 1)
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class DeviceArray:
    """A copy of a contiguous NumPy array in device memory, with no protocol yet."""

    device_type = CUDA
    flags = byte_offset = 0
    dlpack_type = None  # (code, bits, lanes), where NumPy has no such dtype

    def __init__(self, driver, values, device=0, stream=None, *, upload=True):
        self.driver, self.device_id, self.stream = driver, device, stream
        shadow = values.copy(order="K") if upload else values
        with driver.on(device):
            address = driver.get("cuMemAlloc_v2", values.nbytes + 16)
            if upload:
                driver.call("cuMemcpyHtoD_v2", address, shadow.ctypes.data, values.nbytes)
                driver.call("cuCtxSynchronize")
        self._distance = address - shadow.ctypes.data
        self._become(shadow)

    def _become(self, view):
        self._view, self.shape, self.strides = view, view.shape, view.strides
        self.dtype = view.dtype
        self.address = view.ctypes.data + self._distance if view.size else 0

    def through(self, reshape):
        """The array that NumPy's `reshape(array)` would be, in the same memory."""
        other = copy.copy(self)
        other._become(reshape(self._view))
        return other

    def __getitem__(self, key):
        return self.through(lambda view: view[key])

    def download(self):
        low, high = np.lib.array_utils.byte_bounds(self._view)
        with self.driver.on(self.device_id):
            self.driver.call("cuCtxSynchronize")
            self.driver.call("cuMemcpyDtoH_v2", low, low + self._distance, high - low)
        return self._view.copy()

    def describe(self):
        """The fields of a DLTensor, and the flags, for producer.c."""
        size = self.dtype.itemsize
        return (
            self.address,
            self.byte_offset,
            (self.device_type, self.device_id),
            self.dlpack_type or (TYPE_CODES[self.dtype.kind], 8 * size, 1),
            len(self.shape or ()),
            self.shape,
            self.strides and tuple(stride // size for stride in self.strides),
            self.flags,
        )


class InterfaceArray(DeviceArray):
    """Offers the CUDA Array Interface alone."""

    @property
    def __cuda_array_interface__(self):
        plain = self._view.flags.c_contiguous and self.strides == self._view.strides
        return {
            "version": 3,
            "shape": self.shape,
            "strides": None if plain else self.strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self.address, bool(self.flags & READ_ONLY)),
            "stream": self.stream,
        }


class DeviceNDArrayBase(InterfaceArray):
    """Numba's. Its interface has no stream for the default one, and no strides for a broadcast."""

    __module__ = "numba.cuda.cudadrv.devicearray"

    @property
    def __cuda_array_interface__(self):
        return super().__cuda_array_interface__ | ({"strides": None} if 0 in self.strides else {})


class DLPackArray(DeviceArray):
    """Offers `__dlpack__` alone."""

    major = 1

    def __dlpack_device__(self):
        return self.device_type, self.device_id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        assert stream != 0, "the protocol forbids stream 0"
        if self.stream and stream not in (-1, self.stream):
            with self.driver.on(self.device_id):
                self.driver.make_wait(stream or 1, self.stream)
        return producer.capsule(self, self.major if max_version else 0)


class OldDLPackArray(DLPackArray):
    """From before DLPack 1.0: no `max_version`, and so no flags."""

    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


def exchange_class(streams, *, newer=False):
    """A class that offers the C exchange API alone. `newer` puts a future version in front."""
    table = producer.exchange_table(lambda device: streams.get(device, 0), 1, None)
    if newer:
        table = producer.exchange_table(lambda device: streams.get(device, 0), 2, table)
    return type("ExchangeArray", (DeviceArray,), {"__dlpack_c_exchange_api__": table})


def _install(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    return module


def install_torch(streams, *, exchange=True):
    """A `torch` whose current streams, by device, are `streams`. Before 2.10 it had no exchange."""

    class Tensor(exchange_class(streams) if exchange else DeviceArray):
        __module__ = "torch"
        grad = negative = conjugate = False
        storage_offset = 0  # in bytes
        requires_grad = property(lambda self: self.grad)

        def untyped_storage(self):
            return SimpleNamespace(data_ptr=lambda: self.address - self.storage_offset)

        def is_neg(self):
            return self.negative

        def is_conj(self):
            return self.conjugate

    def current_stream(device):
        return SimpleNamespace(cuda_stream=streams.get(device, 0))

    dlpack = _install("torch.utils.dlpack", to_dlpack=lambda tensor: producer.capsule(tensor, 0))
    return _install(
        "torch",
        Tensor=Tensor,
        grad_mode=True,
        is_grad_enabled=lambda: sys.modules["torch"].grad_mode,
        cuda=_install("torch.cuda", current_stream=current_stream),
        utils=_install("torch.utils", dlpack=dlpack),
    )


def install_cupy(streams):
    class ndarray(DeviceArray):
        __module__ = "cupy"
        ndim = property(lambda self: len(self.shape))
        size = property(lambda self: math.prod(self.shape))

        @property
        def _c_contiguous(self):
            return self._view.flags.c_contiguous and self.strides == self._view.strides

        @property
        def data(self):
            return SimpleNamespace(ptr=self.address, device_id=self.device_id)

    def get_current_stream(device_id):
        return SimpleNamespace(ptr=streams.get(device_id, 0))

    cuda = _install("cupy.cuda", get_current_stream=get_current_stream)
    return _install("cupy", ndarray=ndarray, cuda=cuda)


class JaxArray(DLPackArray):
    """Immutable, though its capsule does not say so; its array interface ignores pending work."""

    __module__ = "jaxlib._jax"
    major = 0

    @property
    def __cuda_array_interface__(self):
        fields = {"shape": self.shape, "typestr": self.dtype.str, "strides": self.strides}
        return {**fields, "data": (self.address, True), "version": 2}
