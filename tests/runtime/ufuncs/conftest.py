import shutil
from pathlib import Path

import pytest

from support import cpu
from support.gpu import gpu_architectures

SOURCE = Path(__file__).with_name("samples").joinpath("functions.py").read_text(encoding="utf-8")


@pytest.fixture
def module(build_once, pytestconfig):
    """One build for `cpu`, the stand-in and this machine's GPU."""
    own = gpu_architectures() if shutil.which("nvidia-smi") else []
    architectures = dict.fromkeys(["sm_90", *own, "cpu"])
    sanitize = pytestconfig.option.sanitize
    return cpu.load(build_once, SOURCE, "functions", " ".join(architectures), sanitize)


@pytest.fixture
def on_cpu(module, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    return module


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def f(request, module, monkeypatch):
    """The module, on the processor and on a GPU, to which NumPy's arrays are copied."""
    monkeypatch.setenv("CUBINET_DEVICE", request.param)
    return module
