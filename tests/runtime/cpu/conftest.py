from pathlib import Path

import pytest

from support import cpu
from support.gpu import gpu_architectures

SOURCE = "\n\n".join(
    path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("kernels/*.py"))
)


@pytest.fixture
def on_cpu(build_once, monkeypatch, pytestconfig):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    return cpu.load(build_once, SOURCE, "model", "cpu", pytestconfig.option.sanitize)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def kernels(request, build_once):
    if request.param == "cpu":
        return request.getfixturevalue("on_cpu")
    return cpu.load(build_once, SOURCE, "model", " ".join(gpu_architectures()))
