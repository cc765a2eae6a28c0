"""The two passes of a prefix sum of any length, which needs no scratch memory.

A pass works on a level: every `step`-th element, that is out[step - 1 :: step]. After scan_tiles,
the last element of each tile holds that tile's total, and those totals are the next level.
"""

from numba import cuda

import cubinet

NUMBERS = {"T": ["float32", "float64", "int64"]}
BLOCK = 256
WARP = 32
WARPS = BLOCK // WARP
ROUNDS = 4  # elements for each thread
TILE = BLOCK * ROUNDS
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def scan_warp(value, lane):
    for distance in (1, 2, 4, 8, 16):
        before = cuda.shfl_up_sync(ALL_LANES, value, distance)
        if lane >= distance:
            value += before
    return value


@cubinet.export(
    "(T[::1], T[::1], int64)", types=NUMBERS, shapes={"x": "n", "out": "n"}, block=BLOCK
)
@cuda.jit
def scan_tiles(x, out, step):
    """Write prefix sums within each tile of 1,024 elements of a level. Launch a block for each."""
    per_warp = cuda.shared.array(WARPS, x.dtype)
    values = cuda.local.array(ROUNDS, x.dtype)
    warp, lane = cuda.threadIdx.x // WARP, cuda.threadIdx.x % WARP
    first = cuda.blockIdx.x * TILE + warp * WARP * ROUNDS + lane
    zero = x.dtype.type(0)

    carry = zero
    for k in range(ROUNDS):
        i = (first + k * WARP + 1) * step - 1
        values[k] = carry + scan_warp(x[i] if 0 <= i < len(x) else zero, lane)
        carry = cuda.shfl_sync(ALL_LANES, values[k], WARP - 1)
    if lane == 0:
        per_warp[warp] = carry
    cuda.syncthreads()

    carry = zero
    for earlier in range(warp):
        carry += per_warp[earlier]
    for k in range(ROUNDS):
        i = (first + k * WARP + 1) * step - 1
        if 0 <= i < len(out):
            out[i] = carry + values[k]


@cubinet.export("(T[::1], int64)", types=NUMBERS, block=BLOCK)
@cuda.jit
def join_tiles(out, step):
    """Finish a level once the next is finished. Launch a block for each tile but the first."""
    start = (cuda.blockIdx.x + 1) * TILE
    # A tile's last element belongs to the next level, so it is already right.
    for k in range(cuda.threadIdx.x, TILE - 1, BLOCK):
        i = (start + k + 1) * step - 1
        if 0 <= i < len(out):
            out[i] += out[start * step - 1]
