"""Host arrays on their way to a GPU: copied in, and copied back only if they may be written."""

import array
import collections
import enum
import json

import numpy as np
import pytest

from support.devices import runs_on

with_host_arrays = runs_on(standin="numpy", cpu="numpy", gpu="numpy")


@runs_on(standin="numpy")
def test_only_written_arrays_are_copied_back(kernels, device):
    x, y = np.ones(100, "f4"), np.ones(100, "f4")
    kernels.axpy(1.0, x, y)
    assert [copy.to for copy in device.driver.calls("cuMemcpyDtoHAsync")] == [y.ctypes.data]
    assert device.driver.live()["memory"] == 0


@with_host_arrays
def test_one_array_given_twice_stays_one_array(kernels, device):
    for x, y in [(np.s_[:4], np.s_[:4]), (np.s_[:4], np.s_[2:6]), (np.s_[::2], np.s_[::-2])]:
        actual, expected = np.arange(1, 9, dtype="i4"), np.arange(1, 9, dtype="i4")
        kernels.accumulate[1, 1](actual[x], actual[y])
        for i in range(4):
            expected[y][0] += expected[x][i]
            expected[y][i] += expected[x][0]
        assert actual.tolist() == expected.tolist(), (x, y)


@runs_on(standin="numpy")
def test_the_gaps_of_a_strided_output_are_not_overwritten(kernels, device):
    table = np.zeros((4, 2), "i4")
    device.driver.on_launch(lambda launch: table[:, 1].fill(5))  # as another thread might
    kernels.accumulate[1, 1](np.ones(4, "i4"), table[:, 0])
    assert table[:, 1].tolist() == [5] * 4


@with_host_arrays
def test_any_buffer_serves(kernels, device):
    x, y = memoryview(np.ones(3, "f4").tobytes()).cast("f"), array.array("f", [1, 2, 3])
    kernels.axpy(2.0, x, y)
    assert y.tolist() == [3, 4, 5]
    with pytest.raises(ValueError, match="read-only"):
        kernels.axpy(2.0, y, x)
    y.append(0)  # a BufferError, had the buffer not been released


@runs_on(standin="torch cupy interface", gpu="torch cupy numba")
def test_host_and_device_arrays_mix_on_the_arrays_stream(kernels, device):
    with device.on_new_stream() as stream:
        x, y = device.array(np.zeros(4, "i4")), np.zeros(2, "i4")
        device.driver.stall(stream.handle)
        device.driver.call("cuMemsetD32Async", device.address(x), 1, 4, stream.handle)
        kernels.tally(x, y)
        assert y.tolist() == [0, 4]


@runs_on(standin="numpy", gpu="numpy")
def test_the_copy_of_a_misaligned_array_is_aligned(kernels, device):
    x, y = (np.ndarray(3, "f4", buffer=bytearray(16), offset=offset) for offset in (1, 2))
    x[:], y[:] = 1, 5
    kernels.axpy(2.0, x, y)
    assert y.tolist() == [7] * 3
    with pytest.raises(ValueError, match="misaligned"):  # no one copy can align both
        kernels.axpy(2.0, np.ndarray(3, "f4", buffer=y.base, offset=1), y)


@with_host_arrays
def test_a_masked_array_is_refused(kernels, device):
    with pytest.raises(TypeError, match="mask"):
        kernels.axpy(2.0, np.ma.ones(3, "f4"), np.ones(3, "f4"))


@pytest.mark.unsanitized
@runs_on(cpu="numpy")
def test_the_signature_to_add_names_the_types_that_numba_infers(kernels, device):
    from numba.cuda import types
    from numba.cuda.typing.typeof import typeof

    record = np.dtype([("a", "u1"), ("b", "f8", (2, 3)), ("c", "S4"), ("d", "M8[s]")], align=True)
    point, colour = collections.namedtuple("Point", "x y"), enum.Enum("Colour", "RED")
    scope = vars(types) | {
        "Colour": colour,
        "Point": lambda *members: types.BaseTuple.from_types(members, point),
    }
    for given in [
        (np.zeros(2, record), np.zeros(2, record)[0], colour.RED),
        (point(1, 2.0), (1.0, 2.0), (True, np.zeros((), "c8"))),
        (None, np.zeros((2, 3), "m8[ns]", order="F"), np.zeros((4, 4), "U3")[::2]),
    ]:
        with pytest.raises(TypeError) as refusal:
            kernels.axpy(*given)
        line = json.loads(str(refusal.value).splitlines()[-1].removesuffix(","))
        assert eval(line, scope) == tuple(map(typeof, given))
