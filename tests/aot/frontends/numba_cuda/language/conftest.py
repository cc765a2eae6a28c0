from pathlib import Path

import pytest

from support import cpu
from support.gpu import gpu_architectures


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def kernels(request, build_once, monkeypatch):
    """Those of the file in samples/ that the test's file is named after."""
    name = request.path.stem.removeprefix("test_")
    source = (Path(__file__).parent / "samples" / f"{name}.py").read_text(encoding="utf-8")
    if request.param == "cpu":
        monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    architectures = "cpu" if request.param == "cpu" else " ".join(gpu_architectures())
    return cpu.load(build_once, source, name, architectures)
