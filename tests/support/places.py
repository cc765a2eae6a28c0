"""Marks that say where a test of the host API runs: see `cuda` in tests/runtime/host."""

import pytest


def on(*places):
    isolated = pytest.mark.isolated
    cases = [pytest.param(p, marks=[isolated, *[pytest.mark.gpu] * (p == "gpu")]) for p in places]
    return pytest.mark.parametrize("cuda", cases, indirect=True)


anywhere = on("standin", "cpu", "gpu")
with_a_driver = on("standin", "gpu")
where_kernels_run = on("cpu", "gpu")
on_a_gpu = on("gpu")
