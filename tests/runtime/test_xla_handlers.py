"""XLA's handlers, called with frames that the tests build: on the stand-in, `cpu` and a GPU."""

import importlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.devices import runs_on
from support.xla import CAPTURABLE, Call, XlaError, metadata_of

everywhere = runs_on(standin="interface", cpu="numpy", gpu="interface")
on_gpus = runs_on(standin="interface", gpu="interface")
on_standin = runs_on(standin="interface")


@pytest.fixture
def xla(kernels):
    return importlib.import_module("launch_kernels._runtime.ops.xla")


@pytest.fixture
def prepare(xla, device):
    """Makes the call of a kernel. A 0-d NumPy array is a traced scalar, and others are arrays.

    The call's `read(position)` gives an argument's present values.
    """
    own_stream = device.kind != "cpu" and device.driver.stream()

    def make(kernel, *args, results=(-1,), signature=0, config=None, stream=own_stream):
        results = [position % len(args) for position in results]
        arrays = [i for i, each in enumerate(args) if isinstance(each, np.ndarray)]
        order = sorted(arrays, key=results.__contains__)
        held = {i: device.array(args[i]) for i in order}
        values, buffers = list(args), []
        for index, i in enumerate(order):
            values[i] = xla.InBuffer(index, args[i].dtype, args[i].shape, args[i].strides)
            address = held[i].ctypes.data if device.kind == "cpu" else device.address(held[i])
            buffers.append((address, args[i].shape))
        if stream:
            device.driver.synchronize()

        def read(position):
            if stream:
                device.driver.call("cuStreamSynchronize", stream)
            return device.host(held[position]).tolist()

        offer, split = xla.offer(kernel), len(order) - len(results)
        words = xla.encode(kernel, signature, config or xla.Config(), values)
        handler = offer.on_cpu if device.kind == "cpu" else offer.on_gpu
        call = Call(handler, words, buffers[:split], buffers[split:], stream)
        call.read, call.stream, call.held = read, stream, held
        return call

    return make


@pytest.fixture
def axpy(prepare, kernels):
    def make(a=2.0, **options):
        return prepare(kernels.axpy, a, np.arange(3, dtype="f4"), np.ones(3, "f4"), **options)

    return make


@everywhere
def test_a_call_launches_and_later_ones_run_no_python(axpy, device):
    call, files = axpy(), []
    call()
    sys.setprofile(lambda frame, *_: files.append(frame.f_code.co_filename))
    call()
    sys.setprofile(None)
    assert call.read(2) == [1, 5, 9]
    assert files and not [name for name in files if "_runtime" in name]


@on_standin
def test_the_launch_is_on_xlas_stream_and_waits_for_nothing(axpy, device):
    call = axpy()
    call()
    device.driver.forget()
    call()
    assert [each.stream for each in device.driver.launches()] == [call.stream]
    names = {each.name for each in device.driver.calls()}
    assert names == {"cuCtxGetId", "cuStreamGetCtx", "cuLaunchKernel"}


@on_standin
def test_a_stream_of_another_context_is_followed(prepare, xla, kernels, device):
    driver, one = device.driver, xla.Config(3, True, (1, 1, 1), (1, 1, 1))
    green, streams = driver.green_context(8), [driver.stream(1), driver.stream(0)]
    current = driver.current()
    for stream in [*streams, green[1]] * 2:
        prepare(kernels.idle, results=(), config=one, stream=stream)()
    assert [each.device for each in driver.launches()] == [1, 0, 0] * 2
    assert len({each.context for each in driver.launches()}) == 3
    assert len(driver.calls("cuKernelGetFunction")) == 3
    assert driver.current() == current


@on_gpus
def test_a_first_launch_can_be_recorded_in_a_graph(axpy, device):
    call = axpy()
    with device.driver.capture(call.stream) as replay:
        call()
    assert call.read(2) == [1, 1, 1]
    replay()
    assert call.read(2) == [1, 3, 5]


@everywhere
@pytest.mark.parametrize(
    ("dtype", "given"),
    [("i1", -3), ("i4", -70000), ("u4", 2**32 - 1), ("?", True), ("f4", 0.5), ("f8", -0.25)],
)
def test_a_traced_scalar_is_read_from_its_buffer(axpy, dtype, given):
    call = axpy(np.array(given, dtype))
    call()
    assert call.read(2)[1] == np.float32(given) + 1


@everywhere
def test_a_traced_scalar_that_does_not_fit_is_an_error(axpy):
    with pytest.raises(XlaError, match=r"OverflowError: axpy\(\): the value of argument 'a'"):
        axpy(np.array(1e300))()


@everywhere
def test_a_debug_kernels_exception_is_the_error(prepare, kernels, device):
    with pytest.raises(XlaError, match=r"ValueError: .*tid=\[0, 0, 1\].*negative input"):
        prepare(kernels.checked, np.array([5, -1], "i4"))()
    call = prepare(kernels.checked, np.array([5, 4], "i4"))
    call()
    assert call.read(0) == [20, 25]


@everywhere
def test_an_operand_is_never_written(axpy):
    call = axpy(results=())
    with pytest.raises(XlaError, match="argument 'y' is written by the kernel, but a JAX array"):
        call()
    assert call.read(2) == [1, 1, 1]


@on_standin
def test_each_failure_of_the_driver_is_an_error_that_leaves_the_next_call_working(axpy, device):
    driver = device.driver
    call = axpy(np.array(2.0), stream=driver.stream())
    driver.call("cuCtxSetCurrent", 0)
    for name in ["cuStreamGetCtx", "cuCtxGetDevice", "cuMemcpyDtoHAsync", "cuLibraryLoadData"]:
        driver.fail(name, 999)
        with pytest.raises(XlaError, match=f"CudaError: {name}"):
            call()
        assert driver.current() == 0
    driver.fail("cuLaunchKernel", 999)
    with pytest.raises(XlaError, match="CudaError: cuLaunchKernel"):
        call()
    call()
    driver.select()
    assert call.read(2) == [1, 3, 5]


@on_standin
def test_shared_memory_granted_to_one_host_is_not_taken_by_the_other(prepare, xla, kernels, device):
    out = device.array(np.zeros(2, "i8"))
    device.driver.on_launch(lambda launch: None)
    kernels.use_shared[1, 1, 0, 100_000](out)
    less = xla.Config(3, True, (1, 1, 1), (1, 1, 1), 60_000)
    prepare(kernels.use_shared, np.zeros(2, "i8"), config=less)()
    kernels.use_shared[1, 1, 0, 100_000](out)
    assert [each.shared for each in device.driver.launches()] == [100_000, 60_000, 100_000]


@runs_on(standin="interface", cpu="numpy")
def test_xlas_threads_and_pythons_launch_at_once(axpy, kernels, device):
    calls = [axpy(stream=device.kind != "cpu" and device.driver.stream()) for _ in range(4)]
    pairs = [[device.array(np.ones(3, "f4")) for _ in range(2)] for _ in range(2)]
    jobs = [*calls, *(lambda pair=pair: kernels.axpy(1.0, *pair) for pair in pairs)]
    together = threading.Barrier(len(jobs))

    def repeat(job):
        together.wait()
        for _ in range(20):
            job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(repeat, jobs))
    assert [call.read(2) for call in calls] == [[1, 41, 81]] * 4
    assert [device.host(y).tolist() for _, y in pairs] == [[21] * 3] * 2


@runs_on(cpu="numpy")
def test_a_call_that_jax_op_did_not_make_is_refused(xla, kernels, device):
    y, offer = np.ones(3, "f4"), xla.offer(kernels.axpy)
    array = xla.InBuffer(0, y.dtype, (3,), (4,))
    words = xla.encode(kernels.axpy, 0, xla.Config(), [1.0, array, array])

    def call(words=words, shape=(3,)):
        return Call(offer.on_cpu, words, [], [(y.ctypes.data, shape)], name=b"lib.axpy")

    beyond = xla.encode(kernels.axpy, 0, xla.Config(), [1.0, array, array._replace(number=1)])
    wrong = [call(words[:length]) for length in range(len(words))]
    for each in [*wrong, call(beyond), call([words[0], 9, *words[2:]]), call(shape=(2,))]:
        with pytest.raises(XlaError, match="does not have the form"):
            each()
    with pytest.raises(XlaError, match=r"needs lib\.axpy\.jax_op\(\) to have been called"):
        call([words[0] ^ 1, *words[1:]])()
    newer = call()
    newer.api.version.major = 1
    with pytest.raises(XlaError, match="built before the XLA interface"):
        newer()
    assert y.tolist() == [1, 1, 1]


def test_the_handlers_report_a_version_and_only_one_may_be_recorded(xla, kernels):
    offer = xla.offer(kernels.axpy)
    assert [metadata_of(each, (0, 3))[1] for each in offer[1:]] == [0, 0, CAPTURABLE]
    versions = [metadata_of(offer.on_cpu, each)[0] for each in [None, (0, 2), (0, 9), (1, 0)]]
    assert versions == [(0, 1), (0, 2), (0, 9), (0, 1)]


@runs_on(standin="dlpack")
def test_a_callbacks_buffer_on_a_gpu_is_written_only_on_a_given_stream(kernels, device):
    members = {"__module__": "jax.experimental.buffer_callback", "writeable": True}
    device.type = type("Buffer", (device.type,), members)
    x, y = (device.array(np.ones(2, "f4")) for _ in range(2))
    with pytest.raises(ValueError, match=r"argument 'y' is written.*stream=context\.stream"):
        kernels.axpy(2.0, x, y)
    device.driver.synchronize()
    kernels.axpy(2.0, x, y, stream=device.driver.stream())
    device.driver.synchronize()
    assert device.host(y).tolist() == [3, 3]
