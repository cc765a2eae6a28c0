"""The cpu architecture beside Numba's simulator and NumPy, on kernels from kernels/.

python benchmarks/cpu.py [--wheel FILE]
"""

import argparse
import importlib
import os
import re
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

PROJECT = Path(__file__).parents[1] / "kernels"
AXPY_SMALL, AXPY_LARGE, MATRIX_SMALL, MATRIX_LARGE = 2**12, 10**7, 32, 512
BLOCK, TILE = 256, 16

Call = Callable[..., object]


def seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_axpy(axpy: Call, size: int, repeats: int) -> float:
    x, y = np.arange(size, dtype=np.float32) % 100, np.zeros(size, np.float32)
    taken = seconds(lambda: axpy(np.float32(2), x, y), repeats)
    np.testing.assert_array_equal(y, 2 * repeats * x)
    return taken


def time_matmul(matmul: Call, size: int, repeats: int) -> float:
    a, b, out = np.random.default_rng(0).random((3, size, size), np.float32)
    taken = seconds(lambda: matmul(a, b, out), repeats)
    np.testing.assert_allclose(out, a @ b, rtol=1e-4)
    return taken


def time_small(axpy: Any, matmul: Any, repeats: int) -> tuple[float, float]:
    """The same launches for both, small enough for the simulator to finish."""
    tiles = MATRIX_SMALL // TILE
    return (
        time_axpy(axpy[AXPY_SMALL // BLOCK, BLOCK], AXPY_SMALL, repeats),
        time_matmul(matmul[(tiles, tiles), (TILE, TILE)], MATRIX_SMALL, repeats),
    )


def numpy_axpy(a: Any, x: Any, y: Any) -> None:
    y += a * x


def memory_growth(kernels: Any) -> int:
    """KiB by which peak memory rises from a grid of 1,000 blocks to one of 100,000."""
    a, out = np.ones((2, TILE, TILE), np.float32)
    peaks = []
    for blocks in (1000, 100_000):
        kernels.transpose[blocks, (TILE, TILE)](a, out)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return peaks[1] - peaks[0]


def install(wheel: Path | None, directory: Path) -> Any:
    if wheel is None:
        build = [sys.executable, "-m", "cubinet", "build", str(PROJECT), "--arch", "cpu"]
        subprocess.run([*build, "--out", directory], check=True, stdout=subprocess.DEVNULL)
        (wheel,) = directory.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
    sys.path.insert(0, str(directory))
    return importlib.import_module("cubinet_kernels")


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"


def show(case: str, own: float, peer: str = "", other: float = 0) -> None:
    comparison = f"  {peer:<10}{other * 1e3:>10.1f}{other / own:>14,.1f}" if peer else ""
    print(f"{case:<22}{own * 1e3:>11.3f}{comparison}", flush=True)


def report(kernels: Any) -> None:
    print(processor())
    # First, before large arrays raise the peak.
    print(f"peak memory, from 1,000 to 100,000 blocks: +{memory_growth(kernels)} KiB")
    print(f"{'float32':<22}{'cubinet ms':>11}  {'peer':<10}{'peer ms':>10}{'peer/cubinet':>14}")
    own, numpy = (time_axpy(axpy, AXPY_LARGE, 21) for axpy in (kernels.axpy, numpy_axpy))
    show(f"axpy, {AXPY_LARGE:,}", own, "NumPy", numpy)
    show(f"matmul, {MATRIX_LARGE}x{MATRIX_LARGE}", time_matmul(kernels.matmul, MATRIX_LARGE, 5))

    ours = time_small(kernels.axpy, kernels.matmul, 201)
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    source = runpy.run_path(str(PROJECT / "device" / "linalg.py"))
    simulated = time_small(source["axpy"], source["matmul"], 1)
    show(f"axpy, {AXPY_SMALL:,}", ours[0], "simulator", simulated[0])
    show(f"matmul, {MATRIX_SMALL}x{MATRIX_SMALL}", ours[1], "simulator", simulated[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, help="of kernels/, with cpu; built if not given")
    wheel = parser.parse_args().wheel
    os.environ["CUBINET_DEVICE"] = "cpu"
    with tempfile.TemporaryDirectory() as directory:
        report(install(wheel, Path(directory)))


if __name__ == "__main__":
    main()
