"""A small launch of each kernel of kernels/device/, which knows nothing of how it is run.

python jobs.py JOB FILE [JOB FILE ...] runs each job on the kernels in its file, and prints what
each has raised as JSON.
"""

import json
import runpy
import sys
import warnings
from types import SimpleNamespace
from unittest import mock

import numpy as np

FILES = {
    "linalg": ["axpy", "transpose", "matmul", "distances"],
    "stencil": ["stencil2d", "stencil3d"],
    "reduce": ["sums"],
    "scan": ["scan", "join"],
    "histogram": ["histogram"],
    "transport": ["transport"],
}
TILE = 16, 16


def run(job, k):
    from numba import cuda
    from numba.cuda.random import create_xoroshiro128p_states

    random, half = np.random.default_rng(0), np.float32(0.5)

    def given(*shape):
        return cuda.to_device(random.random(shape, np.float32))

    def fresh(*shape, dtype=np.float32):
        return cuda.device_array(shape, dtype)

    def zeros(size, dtype=np.int64):
        return cuda.to_device(np.zeros(size, dtype))

    def layers():
        return cuda.to_device(np.array([(1.0, 0.2, 0.6)] * 3, k.Layer.dtype))

    {
        "axpy": lambda: k.axpy[4, 256](half, given(1000), given(1000)),
        "transpose": lambda: k.transpose[(3, 2), TILE, 0, 512](given(20, 40), fresh(40, 20)),
        "matmul": lambda: k.matmul[(2, 2), TILE](given(20, 40), given(40, 24), fresh(20, 24)),
        "distances": lambda: k.pairwise_distances[(2, 2), TILE](
            given(20, 40), given(24, 40), fresh(20, 24)
        ),
        "stencil2d": lambda: k.stencil2d[(3, 2), TILE](half, half, given(20, 40), fresh(20, 40)),
        "stencil3d": lambda: k.stencil3d[(2, 2, 2), (8, 8, 4)](
            half, half, given(6, 12, 10), fresh(6, 12, 10)
        ),
        "sums": lambda: k.partial_sums[2, 256](given(5000), fresh(4, dtype=np.float64)),
        "scan": lambda: k.scan_tiles[3, 256](given(3000), fresh(3000), 1),
        "join": lambda: k.join_tiles[3, 256](given(4000), 1),
        "histogram": lambda: k.count_bins[3, 256](given(5000), 0.0, 1.0, zeros(300)),
        "transport": lambda: k.slab_transport[2, 64](
            layers(), 1000, create_xoroshiro128p_states(128, 1), zeros(2), zeros(3), zeros(3, float)
        ),
    }[job]()
    cuda.synchronize()


def outcome(job, file):
    try:
        # With no declarations, only the types that are launched get compiled, as under plain Numba.
        with mock.patch("cubinet.export", return_value=lambda kernel: kernel):
            kernels = SimpleNamespace(**runpy.run_path(file, {"np": np}))
        run(job, kernels)
    except Exception as error:
        found = vars(error) if hasattr(error, "accesses") else {}
        return {"kind": type(error).__name__, "text": str(error), "accesses": [], **found}
    return None


if __name__ == "__main__":
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    warnings.filterwarnings("ignore", "Grid size")
    print(json.dumps(list(map(outcome, sys.argv[1::2], sys.argv[2::2]))))
