"""Sharing arrays with other libraries and other wheels."""

import gc
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.places import anywhere, on, on_a_gpu, where_kernels_run, with_a_driver

VALUES = np.arange(24, dtype="f4").reshape(4, 6)
RECORD = np.dtype([("mass", "f8"), ("kind", "i2"), ("at", "f4", (3,))], align=True)


def only_interface(array, **changes):
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__ | changes)


def only_dlpack(array):
    return SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)


@with_a_driver
def test_the_interface_describes_the_same_memory(cuda):
    device = cuda.to_device(VALUES, stream=cuda.stream())
    assert device.__cuda_array_interface__["stream"] == int(device.stream)
    assert device[:0].__cuda_array_interface__["data"] == (0, False)
    view = cuda.as_cuda_array(only_interface(device[::-1, 1::2]))
    assert int(view.stream) == int(device.stream)
    view[0] = -1
    assert_array_equal(device[3], [18, -1, 20, -1, 22, -1])
    records = cuda.to_device(np.ones(2, RECORD))
    assert_array_equal(cuda.as_cuda_array(only_interface(records)), np.ones(2, RECORD))


@with_a_driver
def test_a_view_keeps_its_owner_and_its_restrictions(cuda, hosted):
    device = cuda.to_device(VALUES[0])
    address = device.__cuda_array_interface__["data"][0]
    described = only_interface(device, data=(address, True)).__cuda_array_interface__
    view, owner = cuda.from_cuda_array_interface(described, owner=device)[1:], weakref.ref(device)
    del device
    assert owner() is not None
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        hosted.add_into.forall(5)(view, view)
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__()
    with pytest.raises(NotImplementedError, match="masked"):
        cuda.as_cuda_array(only_interface(view, mask=view))
    with pytest.raises(ValueError, match="not memory that CUDA knows"):
        cuda.as_cuda_array(only_interface(view, data=(VALUES.ctypes.data, False)))
    with pytest.raises(TypeError, match="lacks 'data', 'typestr'"):
        cuda.from_cuda_array_interface({"shape": ()})


@with_a_driver
def test_an_array_that_computes_ahead_is_waited_for(cuda):
    device, target = cuda.to_device(VALUES), cuda.device_array_like(VALUES)
    like_jax = only_interface(device, stream=None)
    like_jax.block_until_ready = lambda: device.setitem(..., 7)
    assert_array_equal(cuda.as_cuda_array(like_jax, sync=False), VALUES)
    for take in cuda.as_cuda_array, cuda.to_device, lambda given: cuda.to_device(given, to=target):
        device[...] = 0
        assert (take(like_jax).copy_to_host() == 7).all()


@on("cpu")
def test_numpy_shares_an_array_on_the_cpu(cuda):
    device = cuda.to_device(VALUES)
    assert not hasattr(device, "__cuda_array_interface__")
    np.from_dlpack(device[1:, ::-2])[0, 0] = -1
    np.from_dlpack(device, copy=True)[:] = 0
    assert (device[1, 5], device[1, 4]) == (-1, 10)
    values = VALUES.copy()
    cuda.as_cuda_array(values)[0, 0] = 7
    assert values[0, 0] == 7


@anywhere
def test_dlpack_copies_to_the_host_on_request(cuda):
    device = cuda.to_device(VALUES)
    assert_array_equal(np.from_dlpack(device[:, ::2], device="cpu"), VALUES[:, ::2])
    with pytest.raises(BufferError, match="device"):
        device.__dlpack__(dl_device=(2, 5))
    with pytest.raises(BufferError, match="no type"):
        cuda.device_array(2, RECORD).__dlpack__()
    with pytest.raises(BufferError, match="strides"):
        cuda.device_array(2, "f4", strides=6).__dlpack__()


@on("cpu")
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_capsule_keeps_the_array_until_it_is_dropped_or_consumed(cuda, version):
    device = cuda.to_device(VALUES)
    capsules, alive = [device.__dlpack__(max_version=version) for _ in "ab"], weakref.ref(device)
    assert ("versioned" in repr(capsules[0])) == bool(version)
    consumers = [np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsules.pop()))]
    del device, capsules[0]
    assert_array_equal(consumers[0], VALUES)
    assert alive() is not None
    thread = threading.Thread(target=consumers.clear)
    thread.start()
    thread.join()
    assert alive() is None


def test_a_consumers_stream_waits_for_ours(cuda, hosted, standin):
    device = cuda.to_device(VALUES[0], stream=cuda.stream())
    hosted.add_into[1, 6, standin.stream()](only_dlpack(device), only_dlpack(device))
    assert device.__dlpack_device__() == (2, 0)
    assert standin.launches()[0].words[4] == device.__cuda_array_interface__["data"][0]
    assert standin.calls("cuStreamWaitEvent")
    standin.forget()
    device.__dlpack__(stream=-1)
    assert standin.calls("cuStreamWaitEvent") == []


@where_kernels_run
def test_arrays_work_in_another_wheel(cuda, other_wheel):
    x = cuda.to_device(VALUES[0], stream=cuda.stream())
    y = other_wheel.cuda.device_array_like(x)
    y.copy_to_device(x[::-1])
    other_wheel.add_into.forall(6)(x, y)
    other_wheel.cuda.as_cuda_array(x)[:] = y
    assert_array_equal(x, [5] * 6)
    records = cuda.to_device(np.ones(2, RECORD))
    other_wheel.move.forall(1)(records[:1], records[1])
    assert_array_equal(records["mass"], [2, 1])


@on_a_gpu
def test_with_pytorch(cuda, hosted):
    torch = pytest.importorskip("torch")
    ours = cuda.to_device(VALUES)
    torch.from_dlpack(ours[1:, ::2]).mul_(2)
    torch.as_tensor(ours, device="cuda").add_(1)
    assert_array_equal(ours[1, :3], [13, 8, 17])
    tensor = torch.arange(6.0, device="cuda")
    cuda.as_cuda_array(tensor)[0] = 9
    assert tensor[0] == 9
    with pytest.raises(ValueError, match="resolve_conj"):
        cuda.as_cuda_array(torch.ones(2, dtype=torch.complex64, device="cuda").conj())

    # PyTorch's streams have no order with the default stream, so we must add it.
    total, side = cuda.to_device(np.zeros(6, "f4")), torch.cuda.Stream()
    hosted.add_into.forall(6)(cuda.to_device(np.zeros(6, "f4")), total)
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        hosted.add_into.forall(6)(torch.ones(6, device="cuda"), total)
    assert_array_equal(total, [1] * 6)

    kept = torch.from_dlpack(cuda.to_device(VALUES))
    gc.collect()
    cuda.current_context().deallocations.clear()
    assert_array_equal(kept.cpu(), VALUES)


@on_a_gpu
def test_with_cupy(cuda, hosted):
    cupy = pytest.importorskip("cupy")
    counter = cuda.to_device(np.zeros(1, "f4"), stream=cuda.stream())
    for count, share in ((50, cupy.from_dlpack), (100, cupy.asarray)):
        hosted.slowly_count[1, 1](50, counter)
        with cupy.cuda.Stream(non_blocking=True):
            assert share(counter).get() == count
    theirs = cupy.asarray(VALUES)[::-1, 1::2]
    assert_array_equal(cuda.as_cuda_array(theirs), VALUES[::-1, 1::2])


@on_a_gpu
def test_with_jax(cuda, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    view = cuda.as_cuda_array(jnp.from_dlpack(cuda.to_device(VALUES)) + 1)
    assert_array_equal(view, VALUES + 1)
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 0


@on_a_gpu
def test_with_numba(cuda, hosted):
    from cubinet._frontends.numba_cuda.patches import restore_row_stack

    restore_row_stack()
    from numba import cuda as numba

    @numba.jit
    def double(x):
        x[numba.grid(1)] *= 2

    ours, theirs = cuda.to_device(VALUES[1]), numba.to_device(VALUES[0])
    double[1, 6](ours)
    hosted.add_into.forall(6)(ours, theirs)
    assert_array_equal(cuda.as_cuda_array(theirs), 2 * VALUES[1] + VALUES[0])
    assert_array_equal(numba.as_cuda_array(ours).copy_to_host(), 2 * VALUES[1])
    assert cuda.as_cuda_array(numba.to_device(np.ones(2, RECORD))).dtype == RECORD
    on_default = numba.to_device(VALUES[0], stream=numba.default_stream())  # says stream 0
    assert_array_equal(cuda.as_cuda_array(on_default), VALUES[0])
    repeated = np.broadcast_to(VALUES[0], (4, 6))
    assert_array_equal(cuda.as_cuda_array(numba.to_device(repeated)), repeated)

    mine, reference = cuda.get_current_device(), numba.get_current_device()
    names = [name for name in dir(mine) if not name.startswith("_")]
    assert [getattr(mine, name) for name in names] == [getattr(reference, name) for name in names]
