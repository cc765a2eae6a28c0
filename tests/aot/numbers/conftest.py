import pytest

from support import cpu
from support.gpu import gpu_architectures


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.isolated])])
def build(request, build_once, monkeypatch):
    """`build(name, source)` gives a module whose kernels take host arrays, on `cpu` or a GPU."""
    monkeypatch.setenv("CUBINET_DEVICE", request.param)
    architectures = "cpu" if request.param == "cpu" else " ".join(gpu_architectures())
    return lambda name, source: cpu.load(build_once, source, name, architectures)
