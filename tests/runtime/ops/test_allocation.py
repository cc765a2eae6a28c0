"""Where new outputs go when there is a GPU: their library, their device and their stream."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from support.driver import Driver
from support.libraries import open_library

X, W = np.ones((2, 3, 4), "f4"), np.ones(4, "f4")


def teach_torch(library, tested):
    """Give the imitation the ways to allocate. Returns a list that gets each way that is used."""
    torch, used = sys.modules["torch"], []

    def maker(way):
        def make(shape, dtype, device):
            used.append(way)
            return library.array(np.ones(shape, dtype), device)

        return make

    public, quick = maker("new_empty"), maker("short cut")
    torch.Tensor.new_empty = lambda self, shape, dtype: public(shape, dtype, self.device_id)
    guards = SimpleNamespace(
        _empty_strided_cpu=None, _empty_strided_cuda=lambda shape, _, dtype: quick(shape, dtype, 0)
    )
    torch._C = SimpleNamespace(_dynamo=SimpleNamespace(guards=guards), _cuda_getDevice=lambda: 0)
    torch.nn, torch.float32 = SimpleNamespace(Parameter=None), "float32"
    torch.__version__ = "2.13.0" if tested else "99.0.0"
    return used


@pytest.mark.parametrize(
    ("tested", "number", "way"),
    [
        (True, 0, "short cut"),
        (True, 1, "new_empty"),  # the short cut knows only the current device
        (False, 0, "new_empty"),
    ],
)
def test_pytorch_allocates_on_its_tensors_device(functions, standin, imitate, tested, number, way):
    library = imitate("torch")
    used = teach_torch(library, tested)
    y, total = functions.weigh(library.array(X, number), library.array(W, number), 0)
    assert used == [way, way]
    assert [(each.shape, each.device_id) for each in (y, total)] == [
        ((2, 3, 4), number),
        ((2, 3), number),
    ]
    (launch,) = standin.launches()
    assert {y.address, total.address} <= set(launch.words)
    assert (library.host(y).min(), library.host(total).max()) == (1, 0)
    assert (launch.grid, launch.block) == ((6, 1, 1), (32, 1, 1))


def test_cupy_allocates_on_its_arrays_device(functions, standin, imitate):
    library, current = imitate("cupy"), [0]
    cupy = sys.modules["cupy"]

    @contextlib.contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    cupy.empty = lambda *form: library.array(np.zeros(*form), current[-1])
    cupy.cuda.Device, cupy.cuda.runtime = device, SimpleNamespace(getDevice=lambda: current[-1])
    for number in 0, 1:
        y, _ = functions.weigh(library.array(X, number), W, 0)
        assert (type(y), y.device_id, current) == (cupy.ndarray, number, [0])


@pytest.mark.parametrize("name", ["interface", "exchange"])
def test_other_libraries_get_our_arrays_on_their_device_and_stream(
    functions, standin, imitate, name
):
    library = imitate(name)
    stream = library.streams[1] = standin.stream(1)
    y, total = functions.weigh(library.array(X, 1), library.array(W, 1), 0)
    assert type(y) is functions.cuda.DeviceNDArray
    assert [(each._device, each.stream.handle) for each in (y, total)] == [(1, stream)] * 2
    (cleared,) = standin.calls("cuMemsetD8Async")
    assert cleared.stream == standin.launches()[0].stream == stream


@pytest.mark.parametrize("number", [None, 0, 1])
def test_an_empty_array_is_on_the_device_of_its_stream(functions, standin, imitate, number):
    """The CUDA Array Interface names no device, and there is no address to ask about."""
    library, device = imitate("interface"), number or 0
    if number is not None:
        library.streams[device] = standin.stream(device)
    x, total, w = (library.array(each, device) for each in (X[:0], X[:0, :, 0], W))
    dw, dx = functions.weigh_backward(x, total, x, w)
    assert (dw._device, dx._device, dw.copy_to_host().tolist()) == (device, device, [0] * 4)


def test_our_arrays_keep_their_stream_and_numpy_gets_numpy(functions, standin):
    stream = functions.cuda.stream()
    y, _ = functions.weigh(W, functions.cuda.to_device(W, stream), 0)
    assert y.stream is stream
    assert type(functions.weigh(X, W, 0)[0]) is np.ndarray
    assert len(standin.launches()) == 2


def test_with_no_array_the_output_keeps_the_launchs_stream_alive(functions, standin):
    out = functions.full(3, 1.0, stream=functions.cuda.stream())
    assert out.stream.handle == standin.launches()[0].stream
    assert standin.calls("cuStreamDestroy_v2") == []


@pytest.mark.parametrize("is_current", [False, True])
def test_a_graph_zeroes_an_output_once_in_each_replay(functions, standin, imitate, is_current):
    standin.select()
    library, stream = imitate("torch"), standin.stream()
    teach_torch(library, tested=True)
    if is_current:
        library.streams[0] = stream
    x, w = library.array(X), library.array(W)
    spare = [library.array(np.zeros(shape, "f4")) for shape in (X.shape, X.shape[:2])]
    sys.modules["torch"]._C._dynamo.guards._empty_strided_cuda = lambda *_: spare.pop(0)
    with standin.capture(stream):
        functions.weigh(x, w, 0, stream=stream)
    captured = [call.name for call in standin.history() if call.captured]
    assert captured == ["cuMemsetD8Async", "cuLaunchKernel"]


@pytest.mark.parametrize("rows", [2, 0])
def test_zeroing_is_ordered_with_the_outputs_stream(functions, standin, imitate, rows):
    """Its memory may be in use there until then. With no rows, the sum is still zero."""
    standin.select()
    library, other = imitate("torch"), standin.stream()
    teach_torch(library, tested=True)
    library.streams[0] = own = standin.stream()
    x, total, w = map(library.array, (X[:rows], X[:rows, :, 0], W))
    dw, _ = functions.weigh_backward(x, total, x, w, stream=other)
    steps = standin.calls("cuStreamWaitEvent", "cuMemsetD8Async", "cuLaunchKernel")
    assert [(each.name, each.stream) for each in steps] == [
        ("cuStreamWaitEvent", other),
        ("cuMemsetD8Async", other),
        *[("cuLaunchKernel", other)] * bool(rows),
        ("cuStreamWaitEvent", own),
    ]
    assert library.host(dw).tolist() == [0] * 4


@pytest.mark.parametrize("failing", ["cuMemsetD8Async", "cuLaunchKernel"])
def test_a_failure_leaves_no_zeroing_under_way_on_another_stream(
    functions, standin, imitate, failing
):
    standin.select()
    library, other = imitate("torch"), standin.stream()
    teach_torch(library, tested=True)
    library.streams[0] = standin.stream()
    x, w = library.array(X), library.array(W)
    standin.fail(failing, 1)
    with pytest.raises(RuntimeError, match=failing):
        functions.weigh(x, w, 0, stream=other)
    assert standin.launches() == []
    assert [each.stream for each in standin.calls("cuStreamSynchronize")] == [other]


@pytest.mark.isolated
def test_tuning_finds_an_output_zeroed(functions, standin, imitate):
    library, seen = imitate("torch"), []
    teach_torch(library, tested=True)
    functions.weigh._watch(lambda *_: seen.append(len(standin.calls("cuMemsetD8Async"))))
    functions.weigh(library.array(X), library.array(W), 0)
    assert seen == [1]


def test_a_cpu_tensor_runs_on_cpu_beside_a_gpu(functions, standin, imitate, monkeypatch):
    library = imitate("torch")
    on_gpu, values = library.array(W), W.copy()
    functions.axpy(1.0, on_gpu, on_gpu)
    x = library.array(W)
    x.device_type, x.address = 1, values.ctypes.data
    functions.axpy(2.0, x, x)
    assert (values.tolist(), len(standin.launches())) == ([3] * 4, 1)
    monkeypatch.setenv("CUBINET_DEVICE", "cuda")
    with pytest.raises(TypeError, match="'x' is a tensor on the CPU"):
        functions.axpy(2.0, x, x)


@pytest.mark.gpu
@pytest.mark.isolated
@pytest.mark.parametrize("name", ["torch", "cupy", "numba"])
def test_real_libraries_allocate_on_a_new_stream(functions, built, name):
    driver = Driver()
    driver.select()
    library = open_library(name, "gpu", driver)
    with library.on_new_stream():
        x, w = library.array(X), library.array(W)
        for _ in range(3):  # later ones get memory that is not zeros
            y, total = functions.weigh(x, w, 1)
            assert type(y) is type(total) is type(x)
            np.testing.assert_array_equal(library.host(y), X + 1, strict=True)
            np.testing.assert_array_equal(library.host(total), X.sum(-1), strict=True)
        for rows in 2, 0, 2, 0:  # a launch of no threads still zeroes
            dy, sums = library.array(X[:rows]), library.array(X[:rows, :, 0].copy())
            dw, _ = functions.weigh_backward(dy, sums, dy, w)
            assert library.host(dw).tolist() == [3 * rows] * 4


@pytest.mark.gpu
@pytest.mark.isolated
def test_a_graph_on_an_explicit_stream_zeroes_in_each_replay(functions, built):
    library = open_library("cupy", "gpu", Driver())
    x, w = library.array(X), library.array(W)
    functions.weigh(x, w, 1)  # which leaves memory in CuPy's pool
    stream = library.cupy.cuda.Stream(non_blocking=True)
    stream.begin_capture()
    y, total = functions.weigh(x, w, 1, stream=stream)
    graph = stream.end_capture()
    library.cupy.cuda.runtime.deviceSynchronize()
    for _ in range(2):
        graph.launch(stream)
        np.testing.assert_array_equal(library.host(y), X + 1)
        np.testing.assert_array_equal(library.host(total), X.sum(-1))
