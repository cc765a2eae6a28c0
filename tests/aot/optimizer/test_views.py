"""Slices of arrays in C order get known strides, and any such array still runs the fast variant."""

import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("target", ["cpu"], indirect=True)

SOURCE = """
@cuda.jit(device=True)
def total(view):
    result = 0
    for value in view:
        result += value
    return result

@cuda.jit("(i4[:, ::1], i8[::1])")
def slices(a, out):
    for i in range(a.shape[0]):
        out[0] += total(a[i, :]) + 2 * total(a[i, ::-2])
    for j in range(a.shape[1]):
        out[1] += (j + 1) * total(a[::-1, j][1:]) + total(a[:, j])

@cuda.jit("(i4[:, ::1], i8[::1])")
def reads_strides(a, out):
    out[0], out[1] = a.strides
    out[2] = a[::2, :].strides[0]
    for j in range(a.shape[1]):
        out[3] += total(a[:, j])

@cuda.jit("(i4[:, ::1], u1[::1])")
def indexes_by_a_stride(a, out):
    out[types.uint64(a.strides[0])] = 1
    for j in range(a.shape[1]):
        out[0] += total(a[:, j])
"""
# Shapes and strides that count as C order: libraries give any stride to an axis of 1 or 0.
LAYOUTS = [
    ((3, 4), (16, 4)),
    ((1, 4), (0, 4)),
    ((1, 4), (4, 4)),
    ((1, 4), (64, 4)),
    ((4, 1), (4, 0)),
    ((4, 1), (4, 16)),
    ((0, 0), (0, 0)),
    ((3, 0), (4, 4)),
    ((0, 3), (0, 0)),
]


class Exported:
    """By DLPack alone, since NumPy tidies the strides that it gives to the buffer protocol."""

    def __init__(self, shape, strides):
        array = np.ndarray(shape, "i4", np.arange(1, 13, dtype="i4"), 0, strides)
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture(scope="module")
def modules(target):
    if np.from_dlpack(Exported((1, 4), (64, 4))).strides != (64, 4):
        pytest.skip("this NumPy tidies the strides that it gives to DLPack too")
    return target.build(SOURCE), target.build(SOURCE, optimize=False)


def results(kernel, dtype):
    for shape, strides in LAYOUTS:
        out = np.zeros(65, dtype)
        kernel[1, 1](Exported(shape, strides), out)
        yield out.tolist()


@pytest.mark.parametrize(
    ("name", "dtype"), [("slices", "i8"), ("reads_strides", "i8"), ("indexes_by_a_stride", "u1")]
)
def test_odd_strides_change_neither_results_nor_the_variant(target, modules, name, dtype):
    kernel, plain = (getattr(module, name) for module in modules)
    found = list(results(kernel, dtype))
    assert found == list(results(plain, dtype))
    assert target.launches(kernel)["general"] == 0
    if name == "reads_strides":
        assert [tuple(out[:2]) for out in found] == [strides for _, strides in LAYOUTS]
