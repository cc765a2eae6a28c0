"""Real JAX, with two CPU devices, and the kernels of kernels.py for each platform."""

import os
from pathlib import Path

import pytest

from support import cpu
from support.gpu import gpu_architectures
from support.libraries import jax_device

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
SOURCE = Path(__file__).with_name("kernels.py").read_text()


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def platform(request):
    with pytest.importorskip("jax").default_device(jax_device(request.param)):
        yield request.param


@pytest.fixture
def kernels(platform, build_once):
    architectures = "cpu" if platform == "cpu" else " ".join(gpu_architectures())
    return cpu.load(build_once, SOURCE, "jax_kernels", architectures)


@pytest.fixture
def wave(kernels):
    return kernels.wave.jax_op(backward=kernels.wave_backward)
