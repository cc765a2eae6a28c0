"""A histogram of equal bins whose edges round as NumPy's do: it works them out in float64."""

from numba import cuda, float64, uint32
from numba.cuda import libdevice

import cubinet

SHARED_BINS = 4096


@cuda.jit(device=True)
def edge(x, low, width, index):
    # dmul_rn is never fused with the addition, which would move some edges by one bit.
    return x.dtype.type(libdevice.dmul_rn(float64(index), width) + low)


@cuda.jit(device=True)
def find_bin(x, value, low, width, bins):
    """The last bin whose lower edge is at most `value`, from a guess that is seldom off by one."""
    guess = (float64(value) - low) / width
    index = int(min(guess, bins - 1)) if guess > 0 else 0
    while index > 0 and value < edge(x, low, width, index):
        index -= 1
    while index < bins - 1 and value >= edge(x, low, width, index + 1):
        index += 1
    return index


@cubinet.export("(T[::1], float64, float64, int64[::1])", types={"T": ["float32", "float64"]})
@cuda.jit
def count_bins(x, low, high, counts):
    """Add to counts how many elements of x fall in each equal bin from low to high.

    Any one-dimensional grid covers x, provided that a block's share is under 2**32 elements.
    """
    block_counts = cuda.shared.array(SHARED_BINS, uint32)
    bins = len(counts)
    if bins == 0 or not low < high:
        return
    in_shared = bins <= SHARED_BINS
    if in_shared:
        for index in range(cuda.threadIdx.x, bins, cuda.blockDim.x):
            block_counts[index] = 0
    cuda.syncthreads()

    width = (high - low) / float64(bins)
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        if x.dtype.type(low) <= x[i] <= x.dtype.type(high):
            index = find_bin(x, x[i], low, width, bins)
            if in_shared:
                cuda.atomic.add(block_counts, index, 1)
            else:
                cuda.atomic.add(counts, index, 1)
    cuda.syncthreads()

    if in_shared:
        for index in range(cuda.threadIdx.x, bins, cuda.blockDim.x):
            if block_counts[index]:
                cuda.atomic.add(counts, index, block_counts[index])
