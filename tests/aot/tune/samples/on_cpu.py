"""Launches the kernels of the module that its argument names, and checks its own data."""

import importlib
import sys

import numpy as np

kernels = importlib.import_module(sys.argv[1])
a, out = np.ones((256, 256), "f4"), np.zeros((256, 256), "f4")
for _ in range(17):
    kernels.accumulate[(16, 16), (16, 16)](a, out)
kernels.accumulate[(8, 16), (16, 16)](out[:128], out[:128])
assert (out[:128] == 34).all()
assert (out[128:] == 17).all()

x, sums = np.random.default_rng(0).random(4096, "f4"), np.zeros(1, "f4")
kernels.total[16, 256](x, sums)
assert abs(sums[0] / x.sum() - 1) < 1e-4
kernels.loud[1, 1](np.ones(1, "i4"))

if sys.argv[1] == "device_code":
    from numba import cuda

    @cuda.jit
    def stranger(x):
        x[0] = 1

    stranger[1, 1](x)
