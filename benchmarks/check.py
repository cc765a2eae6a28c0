"""What `--check` costs: time beside unchecked `cpu` code and Numba's simulator, and memory.

It builds kernels/ twice, and needs no GPU. Each side runs in a process of its own.
"""

import argparse
import functools
import json
import math
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

PROJECT = Path(__file__).parents[1] / "kernels"
FILES = "linalg", "stencil", "reduce", "scan", "histogram"
TILE = 16
REPEATS = 5
ROUNDS = 3  # in which the sides take turns, so that a busy moment does not fall on one alone


def launches(k, count):
    """For each kernel: a launch that covers about `count` elements, and the array it writes."""
    random = np.random.default_rng(0)
    x, y, half = *random.random((2, count), np.float32), np.float32(0.5)
    side = math.isqrt(count) // TILE * TILE
    small = max(2 * TILE, side // 8 // TILE * TILE)
    a, b = random.random((2, side, side), np.float32)
    p, q, r = random.random((3, small, small), np.float32)
    tiles, few = ((side // TILE,) * 2, (TILE, TILE)), ((small // TILE,) * 2, (TILE, TILE))
    loops = count // 4096
    partials, counts = np.zeros(loops), np.zeros(300, np.int64)
    return {
        "axpy": (k.axpy[count // 256, 256], (half, x, y), y),
        "stencil2d": (k.stencil2d[tiles], (half, half, a, b), b),
        "transpose": (k.transpose[tiles], (a, b), b),
        "matmul": (k.matmul[few], (p, q, r), r),
        "partial_sums": (k.partial_sums[loops, 256], (x, partials), partials),
        "scan_tiles": (k.scan_tiles[count // 1024, 256], (x, y, 1), y),
        "count_bins": (k.count_bins[loops, 256], (x, 0.0, 1.0, counts), counts),
    }


def timed(launch, arguments, repeats):
    """The least CPU time and the least wall time."""
    times = []
    for _ in range(repeats):
        start = time.process_time(), time.perf_counter()
        launch(*arguments)
        times.append((time.process_time() - start[0], time.perf_counter() - start[1]))
    return [min(column) for column in zip(*times, strict=True)]


def measure_times(kernels, count, repeats=REPEATS, only=None):
    return {
        name: [*timed(launch, arguments, repeats), float(out.sum(dtype=float))]
        for name, (launch, arguments, out) in launches(kernels, count).items()
        if name in (only or [name])
    }


def measure_one_core(kernels, count):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return measure_times(kernels, count)


def measure_memory(kernels, elements, blocks):
    """KiB by which one launch raises the peak."""
    x, y = np.ones((2, elements), np.float32)
    a, b = np.ones((2, TILE, TILE), np.float32)
    kernels.axpy[1, 256](1.0, x[:1], y[:1])
    kernels.transpose[1, (TILE, TILE)](a, b)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    kernels.axpy[blocks, 256](1.0, x, y)
    kernels.transpose[blocks, (TILE, TILE)](a, b)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before


def measure_refusal(kernels):
    start = time.process_time()
    try:
        kernels.axpy[2**31 - 1, 1024](1.0, np.ones(1), np.ones(1))
    except ValueError as error:
        return [time.process_time() - start, str(error)]


def child(site, task, arguments):
    if site == "simulator":
        names = {}
        for file in FILES:
            names |= runpy.run_path(str(PROJECT / "device" / f"{file}.py"))
        kernels = argparse.Namespace(**names)
    else:
        sys.path.insert(0, site)
        from cubinet_kernels import _kernels as kernels
    print(json.dumps(globals()[f"measure_{task}"](kernels, *arguments)))


def measure(site, task, *arguments):
    variables = {"CUBINET_DEVICE": "cpu", "NUMBA_ENABLE_CUDASIM": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, "--child", json.dumps([str(site), task, arguments])]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def built(site, *options):
    if not site.exists():
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "cubinet", "build", PROJECT, "--out", out, *options]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            with zipfile.ZipFile(next(Path(out).glob("*.whl"))) as wheel:
                wheel.extractall(site)
    return site


def measure_sides(sites, task, count):
    """For each kernel and side: the least CPU time and the least wall time, in ms."""
    rounds = [[measure(site, task, count) for site in sites] for _ in range(ROUNDS)]
    least = {}
    for name in rounds[0][0]:
        figures = np.array([[side[name] for side in each] for each in rounds])
        assert np.ptp(figures[..., 2]) == 0, f"{name} gives another result when it is checked"
        least[name] = figures[..., :2].min(0) * 1e3
    return least


def report(plain, checked):
    row = functools.partial(print, sep=" | ", flush=True)
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} cores; the least of {ROUNDS * REPEATS} launches, in ms\n")
    columns = "Wall time: unchecked", "checked", "ratio", "CPU time: ratio"
    row("Kernel", "Elements", *columns, "On one core: checked", "ratio")
    for count in 2**16, 2**22:
        alone = measure_sides((plain, checked), "one_core", count)
        for name, (before, after) in measure_sides((plain, checked), "times", count).items():
            cpu, wall = after / before
            (_, plain_alone), (_, checked_alone) = alone[name]
            figures = f"{before[1]:.2f}", f"{after[1]:.2f}", f"{wall:.1f}", f"{cpu:.1f}"
            single = f"{checked_alone:.2f}", f"{checked_alone / plain_alone:.1f}"
            row(name, f"{count:,}", *figures, *single)

    print()
    row("Kernel", "Elements", "CPU time: simulator", "checked", "ratio")
    names = ["axpy", "stencil2d", "transpose", "matmul"]  # it has no shuffles and no libdevice
    ours = measure(checked, "times", 4096, REPEATS, names)
    for name, (cpu, _, _) in measure("simulator", "times", 4096, 1, names).items():
        own = ours[name][0]
        row(name, "4,096", f"{cpu * 1e3:.0f}", f"{own * 1e3:.3f}", f"{cpu / own:,.0f}")

    print()
    row("Elements", "Blocks", "Growth of peak memory, KiB")
    for elements, blocks in (10**6, 40_000), (10**6, 400_000), (10**7, 40_000):
        row(f"{elements:,}", f"{blocks:,}", f"{measure(checked, 'memory', elements, blocks):,}")
    seconds, message = measure(checked, "refusal")
    print(f"\nRefused in {seconds * 1e3:.1f} ms: {message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="keep the builds here, or use those here")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(*options.child)
    with tempfile.TemporaryDirectory() as name:
        work = options.work or Path(name)
        report(
            built(work / "kernels-unchecked", "--arch=cpu"),
            built(work / "kernels-checked", "--check"),
        )


if __name__ == "__main__":
    main()
