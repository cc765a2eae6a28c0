"""The forms that streams and arrays take in older libraries, and on other machines."""

import ctypes
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

ONES = np.ones(4, "f4")


def test_launches_and_the_host_api_take_the_same_streams(kernels, standin, imitate):
    x, handle = imitate("interface").array(ONES), standin.stream()
    numbas = type("Stream", (), {"__module__": "numba.cuda.cudadrv.driver"})
    with_ctypes, with_bindings = numbas(), numbas()
    with_ctypes.handle, with_bindings.handle = ctypes.c_void_p(handle), handle
    protocols = [
        SimpleNamespace(__cuda_stream__=form) for form in ((0, handle), lambda: (0, handle))
    ]
    for stream in with_ctypes, with_bindings, *protocols:
        kernels.axpy(1.0, x, x, stream=stream)
        kernels.cuda.to_device(ONES, stream)
        assert standin.launches()[-1].stream == standin.calls("cuMemcpyAsync")[-1].stream == handle
    future = SimpleNamespace(__cuda_stream__=lambda: (1, handle))
    with pytest.raises(TypeError, match="stream"):
        kernels.axpy(1.0, x, x, stream=future)
    with pytest.raises(TypeError, match="stream"):
        kernels.cuda.to_device(ONES, future)


def test_cupy_12_gives_the_stream_of_its_current_device_only(kernels, standin, imitate):
    library, devices = imitate("cupy"), [0]
    cupy, streams = sys.modules["cupy"], [standin.stream(0), standin.stream(1)]

    @contextmanager
    def on(device):
        devices.append(device)
        yield
        devices.pop()

    cupy.__version__, cupy.cuda.Device = "12.3.0", on
    cupy.cuda.get_current_stream = lambda: SimpleNamespace(ptr=streams[devices[-1]])
    for device in 0, 1:
        kernels.axpy(1.0, *[library.array(ONES, device=device)] * 2)
    assert [launch.stream for launch in standin.launches()] == streams


def test_ordinary_memory_is_device_memory_where_the_gpu_reaches_it(kernels, standin):
    values = ONES.copy()
    x = SimpleNamespace(__cuda_array_interface__=values.__array_interface__)
    with pytest.raises(ValueError, match="not CUDA memory"):
        kernels.axpy(1.0, x, x)
    with pytest.raises(ValueError, match="not memory that CUDA knows"):
        kernels.cuda.as_cuda_array(x)
    standin.set_attribute(88, 1)  # pageable memory access
    kernels.axpy(1.0, x, kernels.cuda.as_cuda_array(x))
    assert standin.launches()[0].words.count(values.ctypes.data) == 2


def test_a_driver_that_hides_a_green_streams_context_is_not_in_the_way(kernels, standin, imitate):
    library = imitate("torch")
    library.streams[0] = standin.stream()
    standin.select()
    standin.fail("cuStreamGetCtx", 801, times=-1)
    kernels.axpy(1.0, *[library.array(ONES)] * 2)
    assert standin.launches()[0].stream == library.streams[0]
