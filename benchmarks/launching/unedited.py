"""A plain Numba CUDA program. It prints when it had its first result, or what a launch costs."""

import ctypes
import json
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none

from numba import cuda  # noqa: E402

SIZE, LAUNCHES, ROUNDS = 256, 400, 41
STATEMENTS = {
    "kernel[1, 256]": "saxpy[1, 256](2.0, x, y, out)",
    "stored": "stored(2.0, x, y, out)",
    "forall": "saxpy.forall(256)(2.0, x, y, out)",
}
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False


@cuda.jit
def saxpy(a, x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a * x[i] + y[i]


def raw_loop(work, arrays):
    """A function that launches the kernel's PTX a given number of times, from C."""
    (kernel,) = saxpy.overloads.values()
    driver, module, function = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    ptx = kernel._codelibrary.get_asm_str().encode()
    assert driver.cuModuleLoadData(ctypes.byref(module), ptx) == 0
    assert (
        driver.cuModuleGetFunction(ctypes.byref(function), module, kernel.entry_name.encode()) == 0
    )
    values = [ctypes.c_double(2)]
    for each in arrays:
        values += map(ctypes.c_uint64, [0, 0, SIZE, 4, each.device_ctypes_pointer.value, SIZE, 4])
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    source = Path(__file__).with_name("raw.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", work / "raw.so"], check=True)
    launch_many = ctypes.CDLL(work / "raw.so").launch_many

    def run(count, keep=values):
        assert launch_many(driver.cuLaunchKernel, function, SIZE, parameters, count) == 0

    return run


def launch_costs(work, x, y, out):
    """Microseconds for each form, as medians of interleaved batches."""
    scene = {"saxpy": saxpy, "stored": saxpy[1, SIZE], "x": x, "y": y, "out": out}
    runs = {"cuLaunchKernel": raw_loop(work, [x, y, out])}
    runs |= {name: timeit.Timer(text, globals=scene).timeit for name, text in STATEMENTS.items()}
    samples = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            out.copy_to_device(np.zeros(SIZE, "f4"))
            run(LAUNCHES // 10)
            assert (out.copy_to_host() == 3).all(), name
            start = time.perf_counter()
            run(LAUNCHES)
            samples[name].append((time.perf_counter() - start) / LAUNCHES * 1e6)
    return {name: statistics.median(times) for name, times in samples.items()}


def main():
    x, y, out = (cuda.to_device(np.ones(SIZE, "f4")) for _ in range(3))
    saxpy[1, SIZE](2.0, x, y, out)
    assert (out.copy_to_host() == 3).all()
    print(
        json.dumps(launch_costs(Path(sys.argv[1]), x, y, out) if sys.argv[1:] else time.monotonic())
    )


if __name__ == "__main__":
    main()
