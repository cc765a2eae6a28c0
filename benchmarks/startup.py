"""The time from import to the first result, with the context already up, beside numba-cuda's.

Needs a GPU and PyTorch.
"""

import importlib
import multiprocessing
import statistics
import time

import numpy as np
import torch
from launching import building

KERNEL = """
@cuda.jit("(float32, float32[::1], float32[::1], float32[::1])"{options})
def saxpy{number}(a, x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a * x[i] + y[i] + np.float32({number})
"""
# The module, how many processes measure it, and how many run before those to fill a cache.
ROWS = {
    "cubinet": ("one_kernel", 5, 0),
    "cubinet, 1,000 kernels": ("many_kernels", 5, 0),
    "numba-cuda": ("jit_kernel", 1, 0),
    "numba-cuda, cache=True": ("cached_kernel", 1, 1),
}


def source(count, options=""):
    kernels = (KERNEL.format(number=number, options=options) for number in range(count))
    return "import numpy as np\nfrom numba import cuda\n" + "".join(kernels)


def first_result(module):
    """Milliseconds, and megabytes of resident memory."""
    x, y, out = torch.rand(3, 256, device="cuda").unbind()
    expected = (2 * x + y).cpu()
    before = building.resident_megabytes()
    start = time.perf_counter()
    importlib.import_module(module).saxpy0[1, 256](2.0, x, y, out)
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    grown = building.resident_megabytes() - before
    torch.testing.assert_close(out.cpu(), expected)
    return elapsed * 1e3, grown, torch.cuda.get_device_name()


def main():
    work = building.work_directory(__doc__)
    building.install(work, "one_kernel", source(1))
    building.install(work, "many_kernels", source(1000))
    quiet = "cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False\n"
    (work / "site/jit_kernel.py").write_text(source(1) + quiet)
    (work / "site/cached_kernel.py").write_text(source(1, ", cache=True") + quiet)
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none

    # Each measurement has a process of its own, forked from one that has only imported PyTorch.
    lines = []
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name, (module, count, warm_up) in ROWS.items():
            results = pool.map(first_result, [module] * (warm_up + count), chunksize=1)[warm_up:]
            times, sizes, cards = zip(*results, strict=True)
            lines.append(f"{name:26}{statistics.median(times):9.2f}{statistics.median(sizes):8.1f}")
    print(f"Import to first result on {cards[0]}\n{'':26}{'ms':>9}{'MB':>8}", *lines, sep="\n")


if __name__ == "__main__":
    main()
