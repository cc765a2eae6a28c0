"""RMSNorm and its gradients against NumPy, and the outputs that the other kernels allocate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.mark.parametrize("shape", [(1,), (3, 700), (2, 3, 256), (0, 5)])
@pytest.mark.parametrize(("dtype", "error"), [("f2", 2e-3), ("f4", 1e-5), ("f8", 1e-12)])
def test_rms_norm(kernels, on, rng, shape, dtype, error):
    given = [rng.normal(size=each).astype(dtype) for each in (shape, shape, shape[-1:])]
    dy, x, w = (each.astype("f8") for each in given)
    scale = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01)
    normal = x * scale
    dx = (dy * w - normal * (dy * w * normal).mean(-1, keepdims=True)) * scale
    dw = (dy * normal).reshape(-1, shape[-1]).sum(0)

    dy, x, weights = map(on.put, given)
    y, rstd = kernels.rms_forward(x, weights, 0.01)
    results = y, rstd, *kernels.rms_backward(dy, x, weights, rstd)
    sums = "f8" if dtype == "f8" else "f4"
    expected = [(normal * w, dtype), (scale[..., 0], sums), (dx, dtype), (dw, sums)]
    for result, (values, kind) in zip(results, expected, strict=True):
        assert type(result) is type(x)
        assert_allclose(on.get(result), values.astype(kind), error, error, strict=True)


def test_outputs_may_be_left_out(kernels, on, rng):
    a, b = rng.random((2, 3, 20)), rng.random((20, 20))
    assert_allclose(on.get(kernels.matmul(on.put(a), on.put(b))), a @ b)
    distances = np.linalg.norm(a[..., None, :] - b, axis=-1)
    assert_allclose(on.get(kernels.pairwise_distances(on.put(a), on.put(b))), distances)
    assert_allclose(on.get(kernels.transpose(on.put(a[0]))), a[0].T)
    assert_allclose(on.get(kernels.stencil2d(1, 0, on.put(b))), b)
    assert_allclose(on.get(kernels.stencil3d(1, 0, on.put(a))), a)
