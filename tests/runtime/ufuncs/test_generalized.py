"""Compiled `@guvectorize` functions broadcast their outer axes as NumPy does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def numbers(shape, dtype="f4"):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(dtype)


@pytest.mark.parametrize(
    ("matrix", "vector"),
    [
        ((3, 4), (4,)),
        ((300, 3, 4), (4,)),
        ((5, 1, 3, 4), (2, 4)),
        ((0, 3, 4), (4,)),
        ((2, 3, 0), (0,)),
        ((2, 0, 4), (2, 4)),
    ],
)
def test_outer_axes_broadcast(f, matrix, vector):
    a, x = numbers(matrix), numbers(vector)
    expected = (a * x[..., None, :]).sum(-1)
    assert_array_equal(f.matvec(a, x), expected, strict=True)
    assert_array_equal(f.matvec(np.asfortranarray(a), x[..., ::-1].copy()[..., ::-1]), expected)
    out = np.empty(expected.shape[::-1], "f4").T
    assert f.matvec(a, x, out) is out
    assert_array_equal(out, expected)


def test_scalars_and_several_outputs(f):
    x, column = numbers((2, 3, 5), "f8"), numbers((2, 1), "f8")
    y, norm = f.reverse(x, 2, 0.5)
    assert_array_equal(y, 2 * x[..., ::-1] + 0.5)
    assert_allclose(norm, np.linalg.norm(x, axis=-1))
    given = np.empty((2, 3))
    y, norm = f.reverse(x, column, column, out=(None, given))
    assert norm is given
    assert_array_equal(y, column[..., None] * (x[..., ::-1] + 1))
    assert f.reverse([3, 4], 1, 0)[1] == np.array(5.0)
    assert f.reverse.signature == "(n),(),()->(n),()"


def test_a_function_for_contiguous_cores_takes_any_strides(f):
    x, base = numbers((5, 3), "f8").T, np.zeros((3, 10))
    f.reverse(x, 1, 0, out=(base[:, ::2], None))
    assert_array_equal(base[:, ::2], x[:, ::-1])
    assert not base[:, 1::2].any()
    a = numbers((2, 3, 4), "i4")
    assert_array_equal(f.transposed(a), a.swapaxes(1, 2), strict=True)
    assert_array_equal(f.transposed(a[0].T), a[0], strict=True)


def test_an_output_may_be_an_input(f):
    x = numbers((4, 6), "f8")
    expected = x[:, ::-1].copy()
    f.reverse(x, 1, 0, out=(x, None))
    assert_array_equal(x, expected)


@pytest.mark.parametrize(
    ("shapes", "text"),
    [
        (((3, 4), (5,)), r"'x' has shape \(5,\), but n is 4 in 'a'"),
        (((3, 4), (1,)), "'x' has shape .*, but n is 4"),
        (((4,), (4,)), r"'a' has shape \(4,\), but it needs the axes \(m, n\)"),
        (((2, 3, 4), (3, 4)), "'x' .* does not broadcast"),
        (((2, 3, 4), (4,), (3,)), r"'y' has shape \(3,\), but its result has \(2, 3\)"),
        (((3, 4), (4,), (4,)), "'y' .* but m is 3"),
    ],
)
def test_a_wrong_shape_names_the_argument(on_cpu, shapes, text):
    with pytest.raises(ValueError, match=text):
        on_cpu.matvec(*map(numbers, shapes))
