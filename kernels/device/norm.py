"""RMSNorm and its gradients. A block works on one row, and sums in at least single precision."""

import math

from numba import cuda

import cubinet

# The data is of type T, and its sums are of type S.
TYPES = {
    "T S": [
        ("float32", "float32"),
        ("float16", "float32"),
        ("bfloat16", "float32"),
        ("float64", "float64"),
    ]
}
BLOCK = 256
WARP = 32
WARPS = BLOCK // WARP
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def block_sum(value, per_warp):
    """The sum of `value` over the block, for each of its threads."""
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(ALL_LANES, value, distance)
    if cuda.threadIdx.x % WARP == 0:
        per_warp[cuda.threadIdx.x // WARP] = value
    cuda.syncthreads()
    total = per_warp[0]
    for warp in range(1, WARPS):
        total += per_warp[warp]
    return total


@cubinet.export(
    "(T[:, ::1], T[::1], S, T[:, ::1], S[::1])",
    types=TYPES,
    shapes={"x": "*m n", "w": "n", "y": "*m n", "rstd": "*m"},
    outputs=["y", "rstd"],
    grid="m",
    block=BLOCK,
)
@cuda.jit
def rms_forward(x, w, eps, y, rstd):
    """Return y = x * rstd * w, and rstd = 1 / sqrt(mean(x ** 2) + eps) over the last axis."""
    wide, row, n = rstd.dtype.type, cuda.blockIdx.x, x.shape[1]
    per_warp = cuda.shared.array(WARPS, rstd.dtype)
    squares = wide(0)
    for i in range(cuda.threadIdx.x, n, BLOCK):
        squares += wide(x[row, i]) * wide(x[row, i])
    scale = wide(1) / math.sqrt(block_sum(squares, per_warp) / wide(n) + eps)
    if cuda.threadIdx.x == 0:
        rstd[row] = scale
    for i in range(cuda.threadIdx.x, n, BLOCK):
        y[row, i] = wide(x[row, i]) * scale * wide(w[i])


@cubinet.export(
    "(T[:, ::1], T[:, ::1], T[::1], S[::1], T[:, ::1], S[::1])",
    types=TYPES,
    shapes={"dy": "*m n", "x": "*m n", "w": "n", "rstd": "*m", "dx": "*m n", "dw": "n"},
    outputs=["dx", "dw"],
    zeroed=["dw"],
    grid="m",
    block=BLOCK,
)
@cuda.jit
def rms_backward(dy, x, w, rstd, dx, dw):
    """Return the gradients of x and w. Rows add to dw in any order, so its last bits vary."""
    wide, row, n = rstd.dtype.type, cuda.blockIdx.x, x.shape[1]
    per_warp = cuda.shared.array(WARPS, rstd.dtype)
    scale, products = rstd[row], wide(0)
    for i in range(cuda.threadIdx.x, n, BLOCK):
        products += wide(dy[row, i]) * wide(w[i]) * (wide(x[row, i]) * scale)
    mean = block_sum(products, per_warp) / wide(n)
    for i in range(cuda.threadIdx.x, n, BLOCK):
        normal, gradient = wide(x[row, i]) * scale, wide(dy[row, i])
        dx[row, i] = (gradient * wide(w[i]) - normal * mean) * scale
        cuda.atomic.add(dw, i, gradient * normal)
