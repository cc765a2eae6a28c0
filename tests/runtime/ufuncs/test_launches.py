"""What the driver gets from a ufunc, and real device arrays on a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.driver import Driver
from support.leaks import assert_no_growth, refused
from support.libraries import open_library
from support.races import unordered_pairs


def test_a_contiguous_call_is_one_launch_of_wide_threads(standin, module):
    x = module.cuda.device_array((1 << 10, 1 << 10), "f2")
    for _ in range(2):
        standin.forget()
        out = module.add(x, 1.0)
        (launch,) = standin.launches()
        assert (launch.grid, launch.block) == ((512, 1, 1), (256, 1, 1))
        one = int(np.float16(1).view("i2"))
        assert launch.words == [x._address, 0, out._address, 0, one, 1 << 20]
    assert not [call for call in standin.calls() if "Sync" in call.name or "Memcpy" in call.name]


def test_arrays_that_are_transposed_alike_count_as_contiguous(standin, module):
    x, out = (module.cuda.device_array((64, 32), "f4", order="F") for _ in range(2))
    module.add(x, x, out=out)
    assert standin.launches()[-1].words[-1] == 64 * 32


def test_results_are_on_the_inputs_stream_and_an_explicit_one_is_ordered(standin, module):
    cuda = module.cuda
    own, other = cuda.external_stream(standin.stream()), standin.stream()
    x = cuda.device_array(10_000, "f4", stream=own)
    assert module.add(x, x).stream is own
    module.add(x, x, stream=other)
    module.add(x[1:], x[:-1], out=x[:-1], stream=other)
    module.total(x, res=x, stream=other)
    assert [each.stream == other for each in standin.launches()] == [False] + [True] * 5
    assert list(unordered_pairs(standin.history())) == []


@pytest.mark.parametrize("name", ["interface", "dlpack"])
def test_a_repeated_call_reads_each_array_once(standin, module, built, name, monkeypatch):
    x = open_library(name, "standin", standin).array(np.ones(8, "f4"))
    out, reads = module.cuda.device_array(8, "f4"), []
    protocol = "__dlpack__" if name == "dlpack" else "__cuda_array_interface__"
    member = getattr(type(x), protocol)
    counted = property(lambda self: reads.append(1) or member.__get__(self))
    monkeypatch.setattr(type(x), protocol, counted)
    module.add(1.0, x, out)
    reads.clear()
    assert module.add(1.0, x, out) is out
    one = int(np.float32(1).view("i4"))
    assert standin.launches()[-1].words == [0, x.address, out._address, one, 0, 8]
    assert len(reads) == (2 if name == "dlpack" else 1)  # a method is looked for, and then called


@pytest.mark.unsanitized
def test_calls_and_refusals_leave_nothing_behind(standin, module, built):
    x, side = open_library("dlpack", "standin", standin).array(np.ones(8, "f4")), standin.stream()
    own, wide = (module.cuda.device_array(8, dtype) for dtype in ("f4", "f8"))
    calls = [
        lambda: module.add(own, 1.5),
        lambda: module.add(x, own, out=own, stream=side),
        lambda: module.reverse(wide, 1.0, 1.0),
        refused(module.add, x),
        refused(module.add, x, x, where=True),
        refused(module.add, x, x, stream="main"),
        refused(module.add, own, 1e99),
    ]
    assert_no_growth(standin, calls, [x, own, side, module.add], rounds=500)


def test_preload_loads_every_kernel_of_a_ufunc(standin, module):
    module.cuda.preload(module.scaled)
    assert standin.live()["library"] == len(module.scaled.info()) == 3


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy", "numba"])
def test_each_library_gets_its_own_arrays_back(module, name):
    library = open_library(name, "gpu", Driver())
    values = np.random.default_rng(0).integers(-9, 9, (300, 70)).astype("f4")
    x, vector = library.array(values), library.array(values.ravel())
    with library.on_new_stream():
        results = module.add(x, x), module.axpy(2, x[:, 1:], x[0, 1:]), module.matvec(x, x[0])
        expected = 2 * values, 2 * values[:, 1:] + values[0, 1:], values @ values[0]
        for result, wanted in zip(results, expected, strict=True):
            assert type(result) is type(x)
            assert_array_equal(library.host(result), wanted)
        assert float(module.total(vector)) == values.sum()
