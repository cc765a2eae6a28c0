"""A module that is only partly built for cpu, and one that is not at all."""

import numpy as np
import pytest

from support import cpu

SOURCE = """
cuda.config.CUDA_ENABLE_NRT = True

@cuda.jit("(f8[:, ::1],)")
def allocate(rows):
    row = rows[cuda.grid(1)]
    own = np.empty(row.size)
    own[:] = row[::-1]
    own[1:] = own[:-1]
    row[:] = own

@cubinet.export("(f8[:, ::1],)", cpu=False)
@cuda.jit
def left_out(rows):
    rows[0, 0] = 1
"""


def load(build_once, architectures):
    return cpu.load(build_once, SOURCE, "partly", architectures)


@pytest.mark.isolated
def test_a_kernel_can_allocate_arrays(build_once, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    rows = np.arange(400.0).reshape(100, 4)
    expected = rows[:, [3, 3, 2, 1]]
    load(build_once, "sm_90 cpu").allocate[10, 10](rows)
    assert (rows == expected).all()


@pytest.mark.parametrize(
    ("architectures", "name"), [("sm_90", "allocate"), ("sm_90 cpu", "left_out")]
)
def test_a_kernel_without_cpu_code_never_falls_back(
    build_once, standin, monkeypatch, architectures, name
):
    module, rows = load(build_once, architectures), np.zeros((1, 4))
    standin.machine.device_count = 0
    monkeypatch.delenv("CUBINET_DEVICE", raising=False)
    with pytest.raises(module.cuda.NoDeviceError):
        getattr(module, name)[1, 1](rows)
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    with pytest.raises(module.cuda.NoImageError, match=f"{name}.*not built for the CPU"):
        getattr(module, name)[1, 1](rows)
    assert not rows.any()
