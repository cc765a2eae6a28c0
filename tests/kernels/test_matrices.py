"""The tiled kernels and the stencils against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PRODUCTS = [(0, 3, 2), (3, 2, 0), (3, 0, 2), (1, 1, 1), (16, 16, 16), (17, 33, 15), (50, 5, 70)]


def unwritten(on, shape, dtype):
    return on.put(np.full(shape, -77, dtype))


def test_transpose(kernels, on, real, rng):
    for shape in [(0, 0), (0, 4), (1, 1), (1, 40), (40, 1), (16, 32), (33, 47)]:
        a = rng.random(shape, real)
        out = unwritten(on, shape[::-1], real)
        kernels.transpose(on.put(a), out)
        assert_array_equal(on.get(out), a.T)


def test_matmul(kernels, on, real, rng):
    for m, k, n in PRODUCTS:
        a, b = rng.random((m, k), real), rng.random((k, n), real)
        out = unwritten(on, (m, n), real)
        kernels.matmul(on.put(a), on.put(b), out)
        assert_allclose(on.get(out), a @ b, rtol=16 * np.finfo(real).eps)


def test_matmul_keeps_an_infinity_to_its_row_and_a_nan_to_its_column(kernels, on, real):
    a, b = np.ones((18, 19), real), np.ones((19, 20), real)
    a[3, 18], b[2, 17] = np.inf, np.nan
    out = unwritten(on, (18, 20), real)
    kernels.matmul(on.put(a), on.put(b), out)
    assert_array_equal(on.get(out), (a[:, :, None] * b).sum(axis=1))


def test_matmul_refuses_shapes_that_do_not_fit(kernels, on):
    with pytest.raises(ValueError, match="'b'"):
        kernels.matmul(*(on.put(np.ones(shape)) for shape in [(2, 3), (4, 5), (2, 5)]))


def test_pairwise_distances(kernels, on, real, rng):
    for m, k, n in PRODUCTS:
        # Far from the origin, where expanding the square would lose every digit of float32.
        a, b = 1e4 + rng.random((m, k), real), 1e4 + rng.random((n, k), real)
        out = unwritten(on, (m, n), real)
        kernels.pairwise_distances(on.put(a), on.put(b), out)
        expected = np.linalg.norm(a[:, None] - b, axis=2)
        assert_allclose(on.get(out), expected, rtol=16 * np.finfo(real).eps)


@pytest.mark.parametrize(
    "shape",
    [(0, 5), (1, 1), (2, 9), (3, 3), (45, 131), (4, 0, 4), (1, 5, 5), (3, 3, 3), (70, 9, 37)],
    ids=str,
)
def test_stencils(kernels, on, real, rng, shape):
    u = rng.random(shape, real)
    out = unwritten(on, shape, real)
    stencil = kernels.stencil2d if u.ndim == 2 else kernels.stencil3d
    stencil(0.5, 0.125, on.put(u), out)

    around = sum(np.roll(u, shift, axis) for axis in range(u.ndim) for shift in (-1, 1))
    inside = (slice(1, -1),) * u.ndim
    expected = u.copy()
    expected[inside] = (0.5 * u + 0.125 * around)[inside]
    assert_allclose(on.get(out), expected, rtol=4 * np.finfo(real).eps)
