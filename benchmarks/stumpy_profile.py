"""STUMPY's `gpu_stump` under Numba's JIT, and with its kernel compiled by cubinet, unedited.

Needs a GPU and `pip install stumpy==1.14.1`.
"""

import importlib
import statistics
import subprocess
import sys
import time
import zipfile

import numpy as np
from launching import building

POINTS, WINDOW = 16_384, 64
KERNEL = "_compute_and_update_PI_kernel"
PROJECT = f"""\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "stumpy-kernels"
version = "1.0"

[tool.cubinet.modules.stumpy_kernels.kernels]
update_profile = {{ from = "stumpy.gpu_stump:{KERNEL}" }}
"""


def build(work):
    project, site = work / "stumpy-kernels", work / "site"
    if not (site / "stumpy_kernels").exists():
        project.mkdir(exist_ok=True)
        (project / "pyproject.toml").write_text(PROJECT)
        options = ["--out", str(project / "dist"), "--arch", building.architecture()]
        command = [sys.executable, "-m", "cubinet", "build", str(project), *options]
        subprocess.run(command, check=True, stdout=sys.stderr)
        with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
            wheel.extractall(site)
    sys.path.append(str(site))
    return importlib.import_module("stumpy_kernels")


def measure(gpu_stump, series, repeats):
    """The matrix profile, and the median seconds of a call once everything is compiled."""
    gpu_stump(series[:512], WINDOW)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        profile = gpu_stump(series, WINDOW)
        seconds.append(time.perf_counter() - start)
    return profile, statistics.median(seconds)


def main():
    kernels = build(building.work_directory(__doc__))
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    module = importlib.import_module("stumpy.gpu_stump")
    module.cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    series = np.random.default_rng(0).standard_normal(POINTS).cumsum()

    expected, jit_seconds = measure(module.gpu_stump, series, repeats=2)
    vars(module).update({"cuda": kernels.cuda, KERNEL: kernels.update_profile})
    found, seconds = measure(module.gpu_stump, series, repeats=9)

    np.testing.assert_array_equal(found[:, 1:], expected[:, 1:])  # nearest, left and right indices
    np.testing.assert_allclose(found.P_, expected.P_, rtol=1e-9)
    launches = POINTS - WINDOW + 1
    print(f"{kernels.cuda.get_current_device().name}, {POINTS:,} points, window {WINDOW}")
    print(f"{'':22}{'seconds':>9}{'µs a launch':>13}{'speed-up':>10}")
    for name, taken in (("numba-cuda, warm JIT", jit_seconds), ("cubinet", seconds)):
        print(f"{name:22}{taken:9.3f}{taken / launches * 1e6:13.1f}{jit_seconds / taken:10.1f}")
    print(f"Equal indices. Distances differ by at most {np.abs(found.P_ - expected.P_).max():g}.")


if __name__ == "__main__":
    main()
