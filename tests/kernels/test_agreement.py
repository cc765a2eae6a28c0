"""One wheel on both architectures: integers are equal, and floats differ only by rounding."""

import numpy as np
import pytest

pytestmark = pytest.mark.gpu


def run_everything(kernels, kind):
    rng = np.random.default_rng(4)

    def random(*shape):
        values = rng.integers(-(2**40), 2**40, shape) if kind == "int64" else rng.random(shape)
        return values.astype(kind)

    def written(kernel, *inputs, shape, dtype=kind):
        out = np.ones(shape, dtype)
        kernel(*inputs, out)
        return out

    x = random(100_003)
    yield from (np.array(reduce(x)) for reduce in (kernels.sum, kernels.min, kernels.max))
    yield written(kernels.cumsum, x, shape=x.shape)
    if kind == "int64":
        return
    a, b, cube = random(70, 45), random(45, 45), random(19, 21, 35)
    yield written(kernels.axpy, 0.3, x, shape=x.shape)
    yield written(kernels.histogram, x, 0.1, 0.9, shape=37, dtype=np.int64)
    yield written(kernels.transpose, a, shape=(45, 70))
    yield written(kernels.matmul, a, b, shape=a.shape)
    yield written(kernels.pairwise_distances, a, b, shape=a.shape)
    yield written(kernels.stencil2d, 0.6, 0.1, a, shape=a.shape)
    yield written(kernels.stencil3d, 0.4, 0.1, cube, shape=cube.shape)

    layers = np.array([(1, 0.3, 0.9), (2, 0.1, 0.5)], kernels.LAYER)
    states = np.frombuffer(bytearray(rng.bytes(16 * 500)), [("s0", "u8"), ("s1", "u8")])
    tallies = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2)
    kernels.slab_transport(layers, 20_000, states, *tallies)
    yield from (*tallies, states.view(np.uint64))


@pytest.mark.parametrize("kind", ["float32", "float64", "int64"])
def test_the_cpu_agrees_with_the_gpu(kernels, monkeypatch, kind):
    results = []
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("CUBINET_DEVICE", device)
        results.append(list(run_everything(kernels, kind)))
    for ours, theirs in zip(*results, strict=True):
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=256 * np.finfo(kind).eps)
        else:
            np.testing.assert_array_equal(ours, theirs)
