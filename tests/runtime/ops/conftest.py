"""The kernels of functions.py, compiled once for a GPU and `cpu`."""

from pathlib import Path

import pytest

from support import cpu

SOURCE = Path(__file__).with_name("functions.py").read_text()


@pytest.fixture(scope="session")
def functions(build_once, pytestconfig):
    return cpu.load(build_once, SOURCE, "outputs", "sm_90 cpu", pytestconfig.option.sanitize)
