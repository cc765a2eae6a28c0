"""The library's RMSNorm as a JAX op, against jax.numpy."""

import importlib

import numpy as np
import pytest

from support.libraries import jax_device


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("dtype", "error"), [("float32", 1e-4), ("float16", 5e-3), ("bfloat16", 4e-2)]
)
def test_values_and_gradients(kernels, rng, platform, dtype, error):
    jax, device = pytest.importorskip("jax"), jax_device(platform)
    shapes = (2, 3, 300), (300,), (2, 3, 300)
    arrays = [jax.device_put(rng.normal(size=shape), device).astype(dtype) for shape in shapes]

    def theirs(x, w):
        x = x.astype("float32")
        return (x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w).astype(dtype)

    def both_ways(function, x, w, dy):
        y, backward = jax.vjp(jax.vmap(function, (0, None)), x, w)
        return y, *backward(dy)

    ours = importlib.import_module("cubinet_kernels.jax").rms_norm
    results = [jax.jit(both_ways, static_argnums=0)(each, *arrays) for each in (ours, theirs)]
    for found, wanted in zip(*results, strict=True):
        assert found.dtype == dtype
        np.testing.assert_allclose(found.astype("f4"), wanted.astype("f4"), error, error)
