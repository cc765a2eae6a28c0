"""The cost of allocating and copying through the host API, beside CuPy's and numba-cuda's.

Needs a GPU and CuPy. Fails if a call takes more than twice as long as CuPy's.
"""

import itertools
import statistics
import sys
import time
import timeit

import cupy
import numpy as np
from launching import building

ROUNDS, LIMIT, LARGE = 21, 2, 16 << 20

# Each call as the host API and as CuPy spell it, and the calls in a batch. Results are dropped at
# once, so an allocation includes its release.
CASES = {
    "device_array, 1 KiB": ("cuda.device_array(256, f4)", "cupy.empty(256, f4)", 200),
    "device_array, 64 MiB": ("cuda.device_array(LARGE, f4)", "cupy.empty(LARGE, f4)", 40),
    "device_array, a new shape": (
        "cuda.device_array(next(shapes), f4)",
        "cupy.empty(next(shapes), f4)",
        500,
    ),
    "device_array, on a stream": (
        "cuda.device_array(256, f4, stream=stream)",
        "cupy.empty(256, f4)",
        200,
    ),
    "to_device, 1 KiB": ("cuda.to_device(small)", "cupy.asarray(small)", 200),
    "to_device, 64 MiB": ("cuda.to_device(large)", "cupy.asarray(large)", 2),
    "copy_to_host, 1 KiB": ("on_small.copy_to_host()", "on_small.get()", 200),
    "copy_to_host, 64 MiB": ("on_large.copy_to_host()", "on_large.get()", 2),
}


def scene_of(cuda, upload):
    small, large = (np.arange(size, dtype="f4") for size in (256, LARGE))
    scene = {"small": small, "large": large, "on_small": upload(small), "on_large": upload(large)}
    np.testing.assert_array_equal(cupy.asarray(scene["on_large"]).get(), large)
    shapes = itertools.cycle(itertools.product(range(2, 80), repeat=2))  # too many to remember
    stream = cuda and cuda.stream()
    constants = {"cupy": cupy, "f4": np.float32, "LARGE": LARGE}
    return scene | constants | {"cuda": cuda, "shapes": shapes, "stream": stream}


def microseconds(run, count):
    """Including the GPU's part, since CuPy returns from an upload before it is done."""
    run(max(2, count // 10))
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    run(count)
    cupy.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - start) / count * 1e6


def main():
    work = building.work_directory(__doc__)
    building.install(work, "launch_kernels", building.KERNELS.read_text())
    from launch_kernels import cuda

    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    from numba import cuda as numba

    scenes = [scene_of(cuda, cuda.to_device), scene_of(None, cupy.asarray)]
    scenes.append(scene_of(numba, numba.to_device))
    print(f"One call on {cuda.get_current_device().name}, in us, median of {ROUNDS} batches")
    print(f"{'':28}{'cubinet':>10}{'CuPy':>10}{'numba-cuda':>12}{'x CuPy':>8}")
    worst = 0
    for name, (ours, theirs, count) in CASES.items():
        texts = zip((ours, theirs, ours), scenes, strict=True)
        runs = [timeit.Timer(text, globals=scene).timeit for text, scene in texts]
        # Interleaved, so that a change in the machine's speed touches every column alike.
        rounds = [[microseconds(run, count) for run in runs] for _ in range(ROUNDS)]
        own, peer, jit = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:28}{own:10.1f}{peer:10.1f}{jit:12.1f}{own / peer:8.2f}")
        worst = max(worst, own / peer)
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
