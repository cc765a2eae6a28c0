"""One way to make and read the arrays of every library, real or imitated."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest


class Library:
    """What a library can do, where it differs from NumPy."""

    reverses = True  # negative strides


class Host(Library):
    """NumPy itself: run in place on `cpu`, and copied in and out elsewhere."""

    def array(self, values):
        return values.copy(order="K")

    def host(self, array):
        return array

    def broadcast(self, array, shape):
        return np.lib.stride_tricks.as_strided(array, shape, [0] * len(shape))


class HostView(Host):
    """Host memory behind one protocol."""

    class Array:
        def __init__(self, values):
            self.values = values

        def __getitem__(self, key):
            return type(self)(self.values[key])

        def __dlpack__(self, **options):
            return self.values.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.values.__dlpack_device__()

    def array(self, values):
        return self.Array(super().array(values))

    def host(self, array):
        return array.values

    def broadcast(self, array, shape):
        return self.Array(super().broadcast(array.values, shape))


class Imitated(Library):
    """One of the libraries in fakes.py."""

    def __init__(self, driver, name):
        from . import fakes

        self.driver, self.streams = driver, {}
        self.type = {
            "interface": lambda: fakes.InterfaceArray,
            "numba": lambda: fakes.DeviceNDArrayBase,
            "dlpack": lambda: fakes.DLPackArray,
            "old_dlpack": lambda: fakes.OldDLPackArray,
            "exchange": lambda: fakes.exchange_class(self.streams),
            "torch": lambda: fakes.install_torch(self.streams).Tensor,
            "old_torch": lambda: fakes.install_torch(self.streams, exchange=False).Tensor,
            "cupy": lambda: fakes.install_cupy(self.streams).ndarray,
            "jax": lambda: fakes.JaxArray,
        }[name]()

    def array(self, values, device=0, **options):
        return self.type(self.driver, values, device, self.streams.get(device), **options)

    def host(self, array):
        return array.download()

    def address(self, array):
        return array.address

    def broadcast(self, array, shape):
        return array.through(lambda view: Host().broadcast(view, shape))

    @contextmanager
    def on_new_stream(self):
        """Make a new stream current. Arrays that carry their stream get it when they are made."""
        handle = self.streams[0] = self.driver.stream()
        yield SimpleNamespace(handle=handle, native=handle)
        del self.streams[0]


class Torch(Library):
    reverses = False

    def __init__(self):
        self.torch = pytest.importorskip("torch")

    def array(self, values):
        array = self.torch.from_numpy(values.copy(order="K")).cuda()
        self.torch.cuda.synchronize()
        return array

    def host(self, array):
        self.torch.cuda.synchronize()
        return array.cpu().numpy()

    def address(self, array):
        return array.data_ptr()

    def broadcast(self, array, shape):
        return array.expand(shape)

    @contextmanager
    def on_new_stream(self):
        with self.torch.cuda.stream(stream := self.torch.cuda.Stream()):
            yield SimpleNamespace(handle=stream.cuda_stream, native=stream)


class CuPy(Library):
    def __init__(self):
        self.cupy = pytest.importorskip("cupy")

    def array(self, values):
        array = self.cupy.array(values)
        self.cupy.cuda.runtime.deviceSynchronize()
        return array

    def host(self, array):
        self.cupy.cuda.runtime.deviceSynchronize()
        return array.get()

    def address(self, array):
        return array.data.ptr

    def broadcast(self, array, shape):
        return self.cupy.broadcast_to(array, shape)

    @contextmanager
    def on_new_stream(self):
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            yield SimpleNamespace(handle=stream.ptr, native=stream)


class Numba(Library):
    def __init__(self, driver):
        self.cuda, self.driver, self.stream = pytest.importorskip("numba.cuda"), driver, 0

    def array(self, values):
        array = self.cuda.to_device(values, stream=self.stream)
        self.cuda.synchronize()
        return array

    def host(self, array):
        self.cuda.synchronize()
        values = array.copy_to_host()
        self.cuda.synchronize()
        return values

    def address(self, array):
        return array.__cuda_array_interface__["data"][0]

    def broadcast(self, array, shape):
        return self.array(np.broadcast_to(self.host(array), shape))

    @contextmanager
    def on_new_stream(self):
        handle = self.driver.stream()  # Numba's own would be ordered with the default stream
        self.stream = self.cuda.external_stream(handle)
        yield SimpleNamespace(handle=handle, native=self.stream)
        self.stream = 0


class Jax(Library):
    def __init__(self):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self.jax = pytest.importorskip("jax")

    def array(self, values):
        return self.jax.device_put(values)

    def host(self, array):
        return np.asarray(array)


def open_library(name, device, driver):
    """The library `name` on "standin", "cpu" or "gpu". Only a GPU has the real frameworks."""
    host = {"numpy": Host, "host_dlpack": HostView}
    real = {"torch": Torch, "cupy": CuPy, "jax": Jax, "numba": lambda: Numba(driver)}
    if name in host:
        return host[name]()
    return real[name]() if device == "gpu" and name in real else Imitated(driver, name)


def jax_device(platform):
    """JAX's first device of that platform. It leaves the GPU's memory to the other tests."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        return pytest.importorskip("jax").devices(platform)[0]
    except RuntimeError:
        pytest.skip("JAX has no CUDA plugin")
