"""Reductions by warp shuffles. They use no atomics, so every run rounds in the same order."""

from numba import cuda

import cubinet

SIGNATURES = [
    "(float32[::1], float64[::1])",
    "(float64[::1], float64[::1])",
    "(int64[::1], int64[::1])",
]
BLOCK = 256
WARP = 32
WARPS = BLOCK // WARP
ALL_LANES = 0xFFFFFFFF


def reducer(combine):
    """A device function that folds x into partials with `combine`, a block for each partial."""

    @cuda.jit(device=True)
    def fold(x, partials, initial):
        per_warp = cuda.shared.array(WARPS, partials.dtype)
        thread = cuda.threadIdx.x
        for part in range(cuda.blockIdx.x, len(partials), cuda.gridDim.x):
            value = initial
            for i in range(part * BLOCK + thread, len(x), len(partials) * BLOCK):
                value = combine(value, partials.dtype.type(x[i]))
            for distance in (16, 8, 4, 2, 1):
                value = combine(value, cuda.shfl_xor_sync(ALL_LANES, value, distance))
            if thread % WARP == 0:
                per_warp[thread // WARP] = value
            cuda.syncthreads()
            if thread == 0:
                for warp in range(1, WARPS):
                    value = combine(value, per_warp[warp])
                partials[part] = value
            cuda.syncthreads()

    return fold


@cuda.jit(device=True)
def add(a, b):
    return a + b


@cuda.jit(device=True)
def smaller(a, b):
    return a if a < b or a != a else b


@cuda.jit(device=True)
def larger(a, b):
    return a if a > b or a != a else b


fold_sum = reducer(add)
fold_min = reducer(smaller)
fold_max = reducer(larger)


@cubinet.export(SIGNATURES, block=BLOCK)
@cuda.jit
def partial_sums(x, partials):
    """Fill partials with numbers whose sum is that of x. Launch a block for each."""
    fold_sum(x, partials, partials.dtype.type(0))


@cubinet.export(SIGNATURES, block=BLOCK)
@cuda.jit
def partial_minima(x, partials):
    """Fill partials with elements of x, among them its least or a NaN. Launch a block for each."""
    if len(x):
        fold_min(x, partials, partials.dtype.type(x[0]))


@cubinet.export(SIGNATURES, block=BLOCK)
@cuda.jit
def partial_maxima(x, partials):
    """Fill partials with elements of x, among them its greatest or a NaN. Launch a block each."""
    if len(x):
        fold_max(x, partials, partials.dtype.type(x[0]))
