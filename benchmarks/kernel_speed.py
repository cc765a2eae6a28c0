"""Kernel time under cubinet, beside nvcc's for the same algorithm and that of Numba's JIT.

Needs a GPU, nvcc, CuPy and Matplotlib. Draws docs/reference/performance/kernels.svg.
"""

import importlib
import statistics
import subprocess
from functools import partial
from pathlib import Path

import cupy
import numpy as np
from kernels_compared import chart, roofline
from launching import building

HERE = Path(__file__).parent
CHART = HERE.parent / "docs" / "reference" / "performance" / "kernels.svg"
ROUNDS, LAUNCHES = 11, 4
# Each group has PREFIXdevice.py, PREFIXtwins.cu and PREFIXcases.py in kernels_compared/.
GROUPS = {
    "": "Everyday kernels",
    "threads_": "Kernels for remapping and joining",
    "loops_": "Kernels for known values, wide loops and atomics",
}

# Keeps the GPU busy while the launches queue up, so that no launcher's own cost is timed.
STALL = 'extern "C" __global__ void stall() { for (int i = 0; i < 30; i++) __nanosleep(100000); }'


def load_twins(work, prefix):
    cubin = work / f"{prefix}twins.cubin"
    if not cubin.exists():
        command = ["nvcc", "-O3", "-cubin", f"-arch={building.architecture()}", "-o", cubin]
        subprocess.run([*command, HERE / "kernels_compared" / f"{prefix}twins.cu"], check=True)
    return cupy.RawModule(path=str(cubin))


def load_jit(prefix):
    if not hasattr(np, "row_stack"):  # numba-cuda needs it, and NumPy 2.5 has dropped it
        np.row_stack = np.vstack
    from numba import cuda

    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    kernels = importlib.import_module(f"kernels_compared.{prefix}device")
    return kernels, partial(cuda.as_cuda_array, sync=False)


def general_variant(kernel, case, work):
    """The code that runs when a condition of the fast variant fails, launched by hand."""
    (entry,) = kernel._entry["signatures"]
    path = work / f"{kernel.__name__}.cubin"
    path.write_bytes(kernel.image(building.architecture()))
    function = cupy.RawModule(path=str(path)).get_function(entry["variants"][-1]["entry"])
    flat = []
    for a in case.arguments:
        is_array = isinstance(a, cupy.ndarray)
        flat += [0, 0, a.size, a.itemsize, a, *a.shape, *a.strides] if is_array else [a]
    return partial(function, case.grid, case.block, tuple(flat))


def check(name, launch, case):
    output = case.arguments[-1]
    output.fill(0)
    launch()
    tolerance = 1e-4 * abs(case.expected).max() if output.dtype.kind == "f" else 0
    if not abs(output - case.expected).max() <= tolerance:
        raise SystemExit(f"{name} gave a wrong result for {case.title}")


def milliseconds(launch, stall):
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    stall((1,), (1,), ())
    start.record()
    for _ in range(LAUNCHES):
        launch()
    end.record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / LAUNCHES


def measure(work, prefix):
    """Each case, its times, and the name of the variant that ran."""
    source = (HERE / "kernels_compared" / f"{prefix}device.py").read_text()
    building.install(work, f"{prefix}speed_kernels", source)
    ours, twins = importlib.import_module(f"{prefix}speed_kernels"), load_twins(work, prefix)
    jit, for_numba = load_jit(prefix)
    stall = cupy.RawKernel(STALL, "stall")
    cupy.random.seed(0)
    for make in importlib.import_module(f"kernels_compared.{prefix}cases").CASES:
        name, case = make.__name__, make()
        shape, kernel = (case.grid, case.block), getattr(ours, name)
        in_c = [np.int32(a) if isinstance(a, int) else a for a in (*case.arguments, *case.sizes)]
        in_numba = [for_numba(a) if isinstance(a, cupy.ndarray) else a for a in case.arguments]
        launches = {
            "nvcc": partial(twins.get_function(name), *shape, tuple(in_c)),
            "cubinet": partial(kernel[shape], *case.arguments),
            "general": general_variant(kernel, case, work),
            "Numba JIT": partial(getattr(jit, name)[shape], *in_numba),
        }
        for compiler, launch in launches.items():
            check(compiler, launch, case)
        rounds = [[milliseconds(each, stall) for each in launches.values()] for _ in range(ROUNDS)]
        row = dict(zip(launches, np.median(rounds, axis=0).tolist(), strict=True))
        yield case, row, max(kernel.info()[0]["variants"], key=lambda v: v["launches"])["name"]


def report(work, prefix):
    """Print one group's table, and return its times by title."""
    print(f"\n{GROUPS[prefix]}")
    print(f"{'':26}{'nvcc':>10}{'cubinet':>10}{'general':>10}{'Numba JIT':>10}", end="")
    print(f"{'/ nvcc':>9}{'speed-up':>10}{'roofline':>10}  variant")
    times = {}
    for case, row, variant in measure(work, prefix):
        times[case.title], ours = row, row["cubinet"]
        share = roofline.milliseconds(case) / ours
        ratios = f"{ours / row['nvcc']:9.2f}{row['Numba JIT'] / ours:10.2f}{share:10.0%}"
        columns = "".join(f"{time:10.3f}" for time in row.values())
        print(f"{case.title:26}{columns}{ratios}  {variant}", flush=True)
    for name in ("cubinet", "general", "Numba JIT"):
        mean = statistics.geometric_mean(row[name] / row["nvcc"] for row in times.values())
        print(f"Geometric mean of {name} / nvcc: {mean:.3f}")
    return times


def main():
    work = building.work_directory(__doc__)
    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{card}, milliseconds")
    times = {title: row for prefix in GROUPS for title, row in report(work, prefix).items()}
    chart.draw(times, card, CHART)


if __name__ == "__main__":
    main()
