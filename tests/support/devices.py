"""Marks that say where a test runs, and with which libraries' arrays. See the `device` fixture."""

import pytest

READ_LIKE_ANOTHER = ("numba", "old_dlpack")  # by the same C code as "interface" and "dlpack"


def runs_on(**libraries):
    """`runs_on(standin="torch cupy", cpu="numpy")` runs a test three times."""
    places = [
        pytest.param(
            (kind, library),
            id=f"{kind}-{library}",
            marks=[pytest.mark.gpu if kind == "gpu" else pytest.mark.isolated]
            + [pytest.mark.unsanitized] * (library in READ_LIKE_ANOTHER),
        )
        for kind, names in libraries.items()
        for library in names.split()
    ]
    return pytest.mark.parametrize("device", places, indirect=True)


IMITATED = "torch old_torch cupy numba interface dlpack old_dlpack exchange"
ON_A_GPU = "torch cupy numba interface dlpack exchange"

everywhere = runs_on(standin="interface", cpu="numpy", gpu="interface")
with_a_driver = runs_on(standin="interface", gpu="interface")
with_device_arrays = runs_on(standin=IMITATED, gpu=ON_A_GPU)
with_all_arrays = runs_on(
    standin=f"{IMITATED} numpy", cpu="numpy host_dlpack", gpu=f"{ON_A_GPU} numpy"
)
