"""The wheel as a whole."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_the_demonstration_needs_only_the_standard_library(site):
    command = [sys.executable, "-S", "-E", "-m", "cubinet_kernels"]
    output = subprocess.check_output(command, cwd=site, text=True)
    results = [line[46:].strip() for line in output.splitlines()]
    assert results == [
        "[12.0, 24.0, 36.0]",
        "5000050000",
        "(1, 100000)",
        "[1, 3, 6, 10] ... 5000050000",
        "[500, 208, 159, 133]",
        "[[1.0, 3.0], [2.0, 4.0]]",
        "[[7.0, 10.0], [15.0, 22.0]]",
        "[[0.0, 5.0], [5.0, 0.0]]",
    ]


def test_it_has_no_dependencies_and_ships_no_kernel_source(site):
    (metadata,) = site.glob("*.dist-info/METADATA")
    assert "Requires-Dist" not in metadata.read_text()
    assert not [path for path in site.rglob("*.py") if "from numba" in path.read_text()]


def run_everything(kernels, real):
    rng = np.random.default_rng(7)
    x, y = rng.random((2, 300_001), real)
    integers = rng.integers(-(2**62), 2**62, 300_001)
    a, b = rng.random((2, 150, 150), real)
    u = rng.random((20, 30, 40), real)
    layers = np.array([(1, 0.2, 0.8), (2, 0.1, 0.3)], kernels.LAYER)
    states = np.frombuffer(bytearray(rng.bytes(16 * 1000)), [("s0", "u8"), ("s1", "u8")])
    tallies = [np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2)]
    kernels.slab_transport(layers, 100_000, states, *tallies)

    def output(kernel, *arguments):
        kernel(*arguments)
        return arguments[-1]

    reductions = (kernels.sum, kernels.min, kernels.max)
    return [
        output(kernels.axpy, 0.3, x, y),
        *(np.array(reduce(vector)) for reduce in reductions for vector in (x, integers)),
        *(output(kernels.cumsum, vector, np.empty_like(vector)) for vector in (x, integers)),
        output(kernels.histogram, x, 0.1, 0.9, np.zeros(1000, np.int64)),
        output(kernels.transpose, a, np.empty_like(a)),
        output(kernels.matmul, a, b, np.empty_like(a)),
        output(kernels.pairwise_distances, a, b, np.empty_like(a)),
        output(kernels.stencil2d, 0.6, 0.1, a, np.empty_like(a)),
        output(kernels.stencil3d, 0.4, 0.1, u, np.empty_like(u)),
        *tallies,
        states.view(np.uint64),
    ]


@pytest.mark.gpu
def test_the_cpu_and_the_gpu_agree(kernels, real, monkeypatch):
    results = []
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("CUBINET_DEVICE", device)
        results.append(run_everything(kernels, real))
    for on_cpu, on_gpu in zip(*results, strict=True):
        if on_cpu.dtype.kind == "f":
            assert_allclose(on_cpu, on_gpu, rtol=2e-6 if on_cpu.dtype == np.float32 else 1e-12)
        else:
            assert_array_equal(on_cpu, on_gpu)
