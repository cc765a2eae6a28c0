"""Making, viewing and copying device arrays, against NumPy."""

import array
import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.native import ROOT
from support.places import anywhere, on, where_kernels_run, with_a_driver

PARTICLE = np.dtype([("mass", "f8"), ("kind", "i2"), ("at", "f4", (3,))], align=True)
DTYPES = ["?", "i1", "u2", "f2", "f4", ">i4", "c16", "M8[ns]", "m8[D]", "S3", "U2", PARTICLE]


def numbers(*shape, dtype="f4"):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def slice_of(generator, extent, length):
    """A random slice of `length` elements."""
    step = generator.choice([s for s in (1, 1, 2, 3) if (length - 1) * s < extent])
    first = generator.randrange(extent - (length - 1) * step)
    last = first + (length - 1) * step
    if generator.random() < 0.3:
        return slice(last, first - 1 if first else None, -step)
    return slice(first, last + 1, step)


@anywhere
def test_every_dtype_and_order_survives_a_round_trip(cuda):
    for dtype in DTYPES:
        for shape in [(), (0,), (5,), (2, 0, 3), (3, 1, 4)]:
            for order in "CF":
                values = np.array(numbers(*shape, dtype="i8").astype(dtype), order=order)
                device = cuda.to_device(values)
                back = device.copy_to_host()
                assert (device.shape, device.dtype) == (values.shape, values.dtype)
                assert (device.size, device.ndim) == (values.size, values.ndim)
                assert (device.nbytes, back.dtype) == (values.nbytes, values.dtype)
                assert device.flags == {key: values.flags[key] for key in device.flags}
                assert back.flags.f_contiguous == values.flags.f_contiguous
                assert_array_equal(back, values)


@anywhere
def test_layouts_are_those_of_numba(cuda):
    assert cuda.device_array(3).dtype == np.float64
    assert cuda.device_array(np.int64(3), np.int16).strides == (2,)
    assert cuda.device_array([2, 3], float, order="F").strides == (8, 16)
    assert cuda.device_array((2, 3), "f4", strides=(64, 8)).strides == (64, 8)
    permuted = numbers(2, 3, 8).transpose(1, 2, 0)[:, ::2]
    assert cuda.device_array_like(permuted).strides == (16, 4, 48)
    assert cuda.pinned_array_like(permuted).strides == (16, 4, 48)
    assert cuda.device_array_like(cuda.to_device(numbers(2, 3).T)).strides == (4, 12)
    repeated = np.broadcast_to(numbers(3), (1000, 3))
    assert cuda.to_device(repeated).strides == (0, 4)
    assert_array_equal(cuda.to_device(repeated).copy_to_host(), repeated)
    assert cuda.to_device([[1, 2]]).dtype == np.int64
    assert cuda.to_device(1.5).copy_to_host() == 1.5


@anywhere
def test_to_device_reuses_what_it_is_given(cuda):
    device = cuda.to_device(numbers(4))
    assert cuda.to_device(device) is device is cuda.as_cuda_array(device)
    assert cuda.to_device(numbers(4) + 1, to=device) is device
    assert cuda.to_device(numbers(4) + 2, to=device, copy=False) is device
    assert_array_equal(device, numbers(4) + 1)
    assert cuda.to_device(numbers(2, 3), copy=False).shape == (2, 3)


@anywhere
def test_indexing_is_that_of_numpy(cuda):
    values = numbers(4, 5, 6)
    device, s = cuda.to_device(values), np.s_
    keys = [1, -1, s[1:], s[::-1], s[:, 2], s[..., ::-2], s[None, 1, :, None], s[3:1], s[9:], ()]
    for key in [*keys, s[1, 2, 3, ...], s[np.int32(1), -4:99:2], s[::-1, ::-1, ::-1]]:
        assert device[key].shape == values[key].shape
        assert_array_equal(device[key].copy_to_host(), values[key])
    assert device[1:, ::2].strides == values[1:, ::2].strides
    assert type(device[1, 2, -1]) is np.float32
    assert [device[1, 2, -1], len(device)] == [values[1, 2, -1], 4]
    assert list(device[0, 0]) == list(values[0, 0])
    for key in [4, -5, s[0, 0, 0, 0], [0, 1], 1.0, True, s[..., ...], np.array([1]), "mass"]:
        with pytest.raises(IndexError):
            device[key]


@anywhere
def test_copies_between_any_two_layouts(cuda):
    generator = random.Random(0)
    for _ in range(120):
        shape = [generator.randint(1, 4) for _ in range(generator.randint(1, 3))]
        hosts = [
            np.array(numbers(*[7] * len(shape), dtype="i2") + add, order=generator.choice("CF"))
            for add in (0, 1000)
        ]
        to, from_ = (tuple(slice_of(generator, 7, n) for n in shape) for _ in range(2))
        target, source = map(cuda.to_device, hosts)
        expected = hosts[0].copy()
        match generator.choice(["up", "down", "across", "within"]):
            case "up":
                target[to].copy_to_device(hosts[1][from_])
            case "down":
                target = hosts[0]
                source[from_].copy_to_host(target[to])
            case "across":
                target[to].copy_to_device(source[from_])
            case "within":
                target[to] = target[from_]
                hosts[1] = hosts[0]
        expected[to] = hosts[1][from_]
        assert_array_equal(target, expected)


@anywhere
def test_assignment_broadcasts_and_converts(cuda):
    values = numbers(5, 7)
    device, s = cuda.to_device(values), np.s_
    for key, value in [
        (s[:], 3),
        (s[1, 2], 0.5),
        (s[:, ::2], -1),
        (s[2:], list(range(7))),
        (s[:, 1:3], numbers(5, 1, dtype="i8")),
        (s[3:3], 9),
    ]:
        values[key] = device[key] = value
        assert_array_equal(device, values)
    device[:3], values[:3] = device[4], values[4]
    assert_array_equal(device, values)
    with pytest.raises(ValueError, match=r"broadcast shape \(2,\) to \(5, 7\)"):
        device[:] = [1, 2]
    with pytest.raises(TypeError, match="cannot copy float64 into float32"):
        device[0] = cuda.device_array(7)


@anywhere
def test_views_share_memory(cuda):
    values = numbers(2, 1, 6)
    device = cuda.to_device(values)
    for view in [
        lambda a: a.reshape(3, -1),
        lambda a: a.reshape((12,)),
        lambda a: a.ravel(),
        lambda a: a.squeeze(),
        lambda a: a.squeeze(-2),
        lambda a: a.view("i2"),
        copy.copy,
    ]:
        assert_array_equal(view(device), view(values), strict=True)
        assert view(device).__cubinet_array__()["address"] == device.__cubinet_array__()["address"]
    assert_array_equal(device.T, values.T)
    assert device.T.is_c_contiguous()
    with pytest.raises(NotImplementedError, match="needs a copy"):
        device[..., :2].ravel()
    for mistake in [
        lambda: device.reshape(5),
        lambda: device.squeeze(0),
        lambda: device.view("S5"),
    ]:
        with pytest.raises(ValueError):
            mistake()


@anywhere
def test_records_have_fields(cuda):
    values = np.zeros(3, PARTICLE)
    device = cuda.to_device(values)
    for particles in (device, values):
        particles[1]["mass"] = 2.5
        particles[2] = (1.0, 7, [1, 2, 3])
        particles["at"][:, 0] = 4
    assert_array_equal(device.copy_to_host(), values)
    assert (device[1]["mass"], device[2]["at"][1]) == (2.5, 2)


@on("cpu")
def test_an_array_too_large_for_the_host_gives_its_size(cuda):
    with pytest.raises(MemoryError, match=f"{2**60:,} bytes of host memory"):
        cuda.device_array(2**60, "u1")


@anywhere
def test_mistakes_are_named_and_change_nothing(cuda):
    device = cuda.to_device(numbers(2, 3))
    frozen = numbers(2, 3)
    frozen.flags.writeable = False
    repeated = cuda.to_device(np.broadcast_to(numbers(3), (2, 3)))
    for error, words, mistake in [
        (TypeError, "float64 into float32", lambda: device.copy_to_device(np.ones((2, 3)))),
        (ValueError, r"\(3, 2\) into \(2, 3\)", lambda: device.copy_to_device(numbers(3, 2))),
        (ValueError, "read-only", lambda: device.copy_to_host(frozen)),
        (ValueError, "broadcast", lambda: repeated.copy_to_device(frozen)),
        (TypeError, "list", lambda: device.copy_to_host([0] * 6)),
        (TypeError, "Python objects", lambda: cuda.to_device([None])),
        (TypeError, "shape must be", lambda: cuda.device_array(2.0)),
        (ValueError, "negative", lambda: cuda.device_array((2, -1))),
        (ValueError, "too large", lambda: cuda.device_array((2**40, 2**40))),
        (ValueError, "2 strides", lambda: cuda.device_array((2, 2), strides=8)),
        (ValueError, "order", lambda: cuda.device_array(2, order="K")),
        (TypeError, "stream", lambda: cuda.device_array(2, stream="fast")),
        (TypeError, "CUDA Array Interface", lambda: cuda.as_cuda_array([1])),
        (TypeError, "copy_to_host", lambda: pickle.dumps(device)),
        (TypeError, "unsupported operand", lambda: device + 1),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    assert_array_equal(device, numbers(2, 3))


@anywhere
def test_pinned_arrays_are_copied_on_a_stream(cuda):
    stream = cuda.stream()
    sent, received = cuda.pinned_array((3, 4), "i4"), cuda.pinned_array((3, 4), "i4", order="F")
    sent[:] = numbers(3, 4)
    with stream.auto_synchronize():
        device = cuda.to_device(sent, stream)
        assert device.copy_to_host(received) is received
    assert device.stream is device[1:].stream is stream
    assert type(sent) is np.ndarray
    assert_array_equal(received, sent)
    assert cuda.pinned_array(0).size == 0


@with_a_driver
def test_large_strided_copies(cuda):
    values = numbers(300, 700)
    device, other = cuda.to_device(values), cuda.device_array((300, 350), "f4")
    other[:] = device[:, 1::2]
    other[:, 5] = device[:, 0]
    expected = values[:, 1::2].copy()
    expected[:, 5] = values[:, 0]
    assert_array_equal(other, expected)


def test_a_column_or_a_fill_takes_few_calls(cuda, standin):
    device = cuda.device_array((4096, 8), "f4")
    standin.forget()
    device[:, 3].copy_to_host()
    assert len([call for call in standin.calls() if call.size]) == 1
    standin.forget()
    device[:] = 1
    assert len([call for call in standin.calls() if call.size]) == 16


@where_kernels_run
def test_kernels_take_views_and_records(cuda, hosted):
    device = cuda.to_device(numbers(4, 4))
    hosted.add_into.forall(4)(device[0, ::-1], device[1:, 1])
    assert_array_equal(device[:, 1], [1, 5 + 3, 9 + 2, 13 + 1])
    particles = cuda.to_device(np.zeros(3, PARTICLE))
    step = cuda.to_device(np.array([(2, 0, [0, 0, 5])], PARTICLE))
    hosted.move.forall(3)(particles, step[0])
    assert_array_equal(particles["mass"], [2, 2, 2])
    assert_array_equal(particles["at"][:, 2], [5, 5, 5])


@where_kernels_run
def test_the_manuals_example(cuda, hosted, monkeypatch):
    monkeypatch.setitem(sys.modules, "mylib._kernels", hosted)
    page, scope = (ROOT / "docs/guides/host-api.md").read_text(), {}
    exec(page.partition("```python\n")[2].partition("```")[0], scope)
    assert_array_equal(scope["y"], [1, 2, 3, 4])


@with_a_driver
def test_a_launch_runs_no_python(cuda, hosted):
    x, y = cuda.device_array(4, "f4"), cuda.device_array(4, "f4")
    launch, frames = hosted.add_into[1, 4], []
    launch(x, y)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    launch(x, y)
    sys.setprofile(None)
    assert frames == []


@anywhere
def test_buffers_need_no_numpy(cuda, site):
    script = """
import array, sys
from hosted import add_into, cuda
assert not [name for name in sys.modules if ".host" in name]
x = cuda.to_device(array.array("f", [1, 2, 3, 4]), stream=cuda.stream())
y = cuda.device_array(2, "float32")
y.copy_to_device(x[::2])
with cuda.gpus[0]:
    add_into.forall(2)(y, cuda.device_array_like(y))
cuda.synchronize()
x.__dlpack__()
print(y.copy_to_host(array.array("f", [0, 0])), "numpy" in sys.modules, y.dtype)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=site, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{array.array('f', [1, 3])} False float32\n", "")
