"""The time from import to the first result, with the context already up, beside numba-cuda's.

Needs a GPU and PyTorch.
"""

import importlib
import multiprocessing
import signal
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


def measure(module, connection):
    """Get ready, and when told to, send milliseconds and megabytes of resident memory."""
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    x, y, out = torch.rand(3, 256, device="cuda").unbind()
    expected = (2 * x + y).cpu()
    connection.send(torch.cuda.get_device_name())
    connection.recv()

    before = building.resident_megabytes()
    start = time.perf_counter()
    importlib.import_module(module).saxpy0[1, 256](2.0, x, y, out)
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    grown = building.resident_megabytes() - before
    torch.testing.assert_close(out.cpu(), expected)
    connection.send((elapsed * 1e3, grown))
    signal.pause()  # an exit now would slow the next measurement


def start(module):
    ours, theirs = multiprocessing.Pipe()
    spawn = multiprocessing.get_context("spawn")
    spawn.Process(target=measure, args=(module, theirs), daemon=True).start()
    return ours


def result_of(connection):
    connection.send("go")
    return connection.recv()


def main():
    work = building.work_directory(__doc__)
    building.install(work, "one_kernel", source(1))
    building.install(work, "many_kernels", source(1000))
    quiet = "cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False\n"
    (work / "site/jit_kernel.py").write_text(source(1) + quiet)
    (work / "site/cached_kernel.py").write_text(source(1, ", cache=True") + quiet)

    # Each measurement has a new process. They import PyTorch together, then take turns.
    processes = {
        name: [start(module) for _ in range(warm_up + count)]
        for name, (module, count, warm_up) in ROWS.items()
    }
    (card,) = {connection.recv() for row in processes.values() for connection in row}
    print(f"Import to first result on {card}\n{'':26}{'ms':>9}{'MB':>8}")
    for name, (_, count, _) in ROWS.items():
        times, sizes = zip(*list(map(result_of, processes[name]))[-count:], strict=True)
        print(f"{name:26}{statistics.median(times):9.2f}{statistics.median(sizes):8.1f}")


if __name__ == "__main__":
    main()
