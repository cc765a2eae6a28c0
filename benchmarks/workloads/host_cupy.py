"""Enough of CuPy, over NumPy, for fbpic and datashader to take their GPU paths with no GPU."""

import ctypes
import functools
import sys
from types import ModuleType, SimpleNamespace

import numpy as np


class Array(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def get(self, out=None):
        if out is None:
            return np.array(self)
        out[...] = self
        return out

    def set(self, values):
        self[...] = values

    def __array_function__(self, function, types, args, kwargs):
        return _ours(super().__array_function__(function, types, args, kwargs))


def _ours(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_ours, value))
    return value.view(Array) if type(value) is np.ndarray else value


def _from_numpy(name):
    found = getattr(np, name)
    if isinstance(found, type) or not callable(found) or name == "result_type":
        return found
    return functools.wraps(found)(lambda *args, **kwargs: _ours(found(*args, **kwargs)))


def _at(address, dtype, *shape):
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


def _dgemm(handle, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
    _at(c, float, n, m)[...] = _at(b, float, n, k) @ _at(a, float, k, m)


def _argsort(dtype, idx_start, data_start, keys_start, shape):
    keys = _at(data_start, dtype, *shape)
    _at(idx_start, np.intp, *shape)[...] = np.argsort(keys, kind="stable")
    keys.sort()


def _plan(length, kind, batch):
    def fft(given, out, direction):
        rows = np.asarray(given).reshape(batch, length)
        out[...] = (np.fft.fft(rows) if direction < 0 else np.fft.ifft(rows) * length).ravel()

    return SimpleNamespace(fft=fft)


def install():
    cupy, cuda, memory = map(ModuleType, ("cupy", "cupy.cuda", "cupy.cuda.memory"))
    memory.OutOfMemoryError = MemoryError
    vars(cuda).update(
        device=SimpleNamespace(get_cublas_handle=lambda: 0),
        runtime=SimpleNamespace(getDeviceProperties=lambda device: {"uuid": bytes(16)}),
        cublas=SimpleNamespace(dgemm=_dgemm),
        thrust=SimpleNamespace(argsort=_argsort),
        cufft=SimpleNamespace(Plan1d=_plan, CUFFT_Z2Z=0, CUFFT_FORWARD=-1, CUFFT_INVERSE=1),
    )
    vars(cupy).update(
        __version__="13.0.0",
        __getattr__=_from_numpy,
        __path__=[],
        ndarray=Array,
        cuda=cuda,
        is_available=lambda: True,
        asnumpy=np.array,
        get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=lambda: None),
    )
    sys.modules.update({each.__name__: each for each in (cupy, cuda, memory)})
