"""Arguments that look like something else, or that are far too large."""

import numpy as np
import pytest

from support.devices import everywhere, runs_on

ONES = np.ones(4, "f4")


def with_old_interface(array, **entries):
    """Give a DLPack producer an array interface that is too old to name a stream."""
    fields = {"shape": array.shape, "typestr": array.dtype.str, "data": (array.address, False)}
    array.__cuda_array_interface__ = {**fields, "version": 2, **entries}
    return array


@runs_on(standin="old_dlpack dlpack")
def test_case_04_an_interfaces_flags_count_though_the_array_comes_by_dlpack(kernels, device):
    x, y = device.array(ONES), with_old_interface(device.array(ONES))
    kernels.axpy(1.0, with_old_interface(x, data=(x.address, True)), y)
    with pytest.raises(ValueError, match=r"'y'.*read-only"):
        kernels.axpy(1.0, y, x)
    with pytest.raises(TypeError, match=r"'x'.*mask"):
        kernels.axpy(1.0, with_old_interface(x, mask=y), y)
    assert device.host(x).tolist() == [1] * 4 and device.host(y).tolist() == [2] * 4


@pytest.mark.skipif(np.finfo("g").max == np.finfo("d").max, reason="long double is double here")
@everywhere
def test_case_10_a_finite_long_double_never_becomes_infinite(kernels, device):
    huge = np.longdouble("1e400")
    for dtype, fits, overflows in ("d", np.longdouble(2.5), -huge), ("D", huge * 0 + 2j, huge * 1j):
        out = device.array(np.zeros(1, dtype))
        kernels.echo[1, 1](fits, out)
        with pytest.raises(OverflowError, match="float64"):
            kernels.echo[1, 1](overflows, out)
        assert device.host(out)[0] == fits


def test_a_tuple_that_repeats_its_members_is_refused_without_expanding_it(kernels):
    given = (1,)
    for _ in range(20):
        given = (given, given)
    with pytest.raises(TypeError, match=r"given.*32768 members"):
        kernels.nested[1, 1](given, np.zeros(5))


def test_the_error_for_a_long_tuple_is_short(kernels):
    with pytest.raises(TypeError, match="and 1968 more") as caught:
        kernels.nested[1, 1]((1.0,) * 2000, np.zeros(5))
    assert len(str(caught.value)) < 2000


def test_only_an_integer_parameter_is_an_extent_of_its_name(kernels, monkeypatch):
    """`a` may be a factor, and a name in `shapes`, though the factor is given as an int."""
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    module, make = kernels.axpy._module, type(kernels.axpy)
    renamed = {"shapes": {"x": ["a"], "y": ["a"]}, "over": ["a"]}
    y = ONES.copy()
    make(module, module.bundle.kernel("axpy") | renamed)(3, ONES, y)
    assert (y == 4).all()

    cover = make(module, module.bundle.kernel("cover") | {"shapes": {"visits": ["nz", "ny", "nx"]}})
    with pytest.raises(ValueError, match="'nx' is 3, but nx is 2"):
        cover(3, 2, 2, np.zeros((2, 2, 2), "i4"), np.zeros(6, "i8"))
