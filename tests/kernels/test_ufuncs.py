"""The library's ufuncs and its reduction, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def test_lerp(kernels, on, real, rng):
    start, end, weight = rng.random((70, 50), real), rng.random(50, real), rng.random((70, 1), real)
    result = kernels.lerp(on.put(start), on.put(end), on.put(weight))
    assert_allclose(on.get(result), start + weight * (end - start), atol=1e-6, strict=True)
    assert_array_equal(on.get(kernels.lerp(on.put(start), 3.0, 0)), start)
    assert_array_equal(on.get(kernels.lerp(3.0, on.put(start), 1)), start)


def test_cosine_similarity(kernels, on, real, rng):
    x, y = rng.random((30, 1, 8), real), rng.random((20, 8), real)
    expected = (x * y).sum(-1) / np.linalg.norm(x, axis=-1) / np.linalg.norm(y, axis=-1)
    assert_allclose(on.get(kernels.cosine_similarity(on.put(x), on.put(y))), expected, rtol=1e-5)


def test_max_abs(kernels, on, real, rng):
    x = rng.standard_normal(100_001, real)
    assert float(kernels.max_abs(on.put(x))) == abs(x).max()
    assert float(kernels.max_abs(on.put(np.array([-2], real)))) == 2
    x[777] = np.nan
    assert np.isnan(float(kernels.max_abs(on.put(x))))
