"""The kernels of kernel_speed.py after `cubinet tune`, and at three sizes beside no rewrites.

Needs what kernel_speed.py needs, and shares its builds. It fails if a variant from a rewrite is
over 3% slower than the `fast` or `general` one that would run without it.
"""

import importlib
import inspect
import os
import statistics
import subprocess
import sys
from functools import partial

import cupy
import kernel_speed
import numpy as np
from launching import building
from launching.variants import counts, without_rewrites

SIZES = "small", "middle", "large"
DIVISORS = {1: (512, 32, 1), 2: (32, 4, 1), 3: (8, 2, 1)}  # of a case's size, by its grid's rank
SLOWEST = 1.03
TRAINING = "import kernel_tuning, sys; kernel_tuning.launch_all(*sys.argv[1:])"


def cases_of(prefix):
    """Each kernel's name with each size and its case. A case's size is its largest parameter."""
    cupy.random.seed(0)
    for make in importlib.import_module(f"kernels_compared.{prefix}cases").CASES:
        defaults = {name: p.default for name, p in inspect.signature(make).parameters.items()}
        largest, name = max((n, name) for name, n in defaults.items() if isinstance(n, int))
        rank = len(make().grid)
        for size, divisor in zip(SIZES, DIVISORS[rank], strict=True):
            n = max(largest // divisor, 256 if rank == 1 else 64)
            n += 32 * (rank > 1 and size == "middle")  # so that joined threads meet ragged edges
            yield make.__name__, size, make(**{name: n})


def launch_all(site, prefix):
    """The command that `cubinet tune` watches."""
    sys.path.append(site)
    kernels = importlib.import_module(f"{prefix}speed_kernels")
    for name, _, case in cases_of(prefix):
        getattr(kernels, name)[case.grid, case.block](*case.arguments)


def install_tuned(work, prefix, source):
    name = f"{prefix}tuned_kernels"
    if not (work / "site" / name).exists():
        project = building.write_project(work, name, source)
        search = os.pathsep.join(
            [str(kernel_speed.HERE.resolve()), os.environ.get("PYTHONPATH", "")]
        )
        environment = os.environ | {
            "PYTHONPATH": search,
            "CUBINET_ARCHITECTURES": building.architecture(),
        }
        training = [sys.executable, "-c", TRAINING, work / "site", prefix]
        tune = [sys.executable, "-m", "cubinet", "tune", "--", *training]
        subprocess.run(tune, cwd=project, env=environment, check=True, stdout=sys.stderr)
    building.install(work, name)
    return importlib.import_module(name)


def measure(kernels, twin, case, stall):
    """The times, and for each of `kernels` the variant that ran."""
    shape = case.grid, case.block
    in_c = [np.int32(a) if isinstance(a, int) else a for a in (*case.arguments, *case.sizes)]
    launches = {"nvcc": partial(twin, *shape, tuple(in_c))}
    ran = {}
    for side, kernel in kernels.items():
        launches[side], before = partial(kernel[shape], *case.arguments), counts(kernel)
        kernel_speed.check(side, launches[side], case)
        (ran[side],) = (name for name, count in counts(kernel).items() if count > before[name])
    time = partial(kernel_speed.milliseconds, stall=stall)
    rounds = [list(map(time, launches.values())) for _ in range(kernel_speed.ROUNDS)]
    return dict(zip(launches, np.median(rounds, axis=0).tolist(), strict=True)), ran


def report(work, prefix):
    """Print one group's table, and return a line for each launch that a rewrite has slowed."""
    source = (kernel_speed.HERE / "kernels_compared" / f"{prefix}device.py").read_text()
    building.install(work, f"{prefix}speed_kernels", source)
    ours, tuned = (
        importlib.import_module(f"{prefix}speed_kernels"),
        install_tuned(work, prefix, source),
    )
    twins, stall = (
        kernel_speed.load_twins(work, prefix),
        cupy.RawKernel(kernel_speed.STALL, "stall"),
    )
    print(f"\n{kernel_speed.GROUPS[prefix]}")
    print(f"{'':33}{'nvcc':>9}{'off':>9}{'cubinet':>9}{'tuned':>9}", end="")
    print(f"{'cubinet / off':>15}{'tuned / off':>13}{'tuned / nvcc':>14}  variants")
    slower, large = [], []
    for name, size, case in cases_of(prefix):
        kernels = {"cubinet": getattr(ours, name), "tuned": getattr(tuned, name)}
        kernels = {"off": without_rewrites(kernels["cubinet"]), **kernels}
        row, ran = measure(kernels, twins.get_function(name), case, stall)
        ratios = {side: row[side] / row["off"] for side in ("cubinet", "tuned")}
        print(f"{case.title:26}{size:7}{''.join(f'{time:9.4f}' for time in row.values())}", end="")
        print(f"{ratios['cubinet']:15.2f}{ratios['tuned']:13.2f}", end="")
        print(f"{row['tuned'] / row['nvcc']:14.2f}  {ran['cubinet']}, {ran['tuned']}", flush=True)
        large += [row] * (size == "large")
        slower += (
            f"{case.title}, {size}, {side}: {ratio:.3f}"
            for side, ratio in ratios.items()
            if ratio > SLOWEST and ran[side] != ran["off"]  # else it is the same code
        )
    for side in ("off", "cubinet", "tuned"):
        mean = statistics.geometric_mean(row[side] / row["nvcc"] for row in large)
        print(f"Geometric mean of {side} / nvcc at the large size: {mean:.3f}")
    return slower


def main():
    work = building.work_directory(__doc__)
    print(f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, milliseconds")
    slower = [line for prefix in kernel_speed.GROUPS for line in report(work, prefix)]
    print(f"\nOver 3% slower than with no rewrites: {len(slower) or 'none'}", *slower, sep="\n  ")
    sys.exit(bool(slower))


if __name__ == "__main__":
    main()
