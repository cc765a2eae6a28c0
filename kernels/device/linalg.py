"""Vector and matrix kernels."""

import math

from numba import cuda

import cubinet

FLOATS = {"T": ["float32", "float64"]}
TILE = 16
PADDED = TILE + 1  # rows this long put a tile's column in different shared memory banks


@cubinet.export("(T, T[::1], T[::1])", types=FLOATS, shapes={"x": "n", "y": "n"}, over="n")
@cuda.jit
def axpy(a, x, y):
    """Add a * x to y, in place."""
    i = cuda.grid(1)
    if i < len(y):
        y[i] += a * x[i]


@cuda.jit(device=True)
def load_tile(tile, matrix, top, left):
    """Copy the tile whose corner is matrix[top, left], with zeros past the matrix's edges."""
    ty, tx = cuda.threadIdx.y, cuda.threadIdx.x
    if top + ty < matrix.shape[0] and left + tx < matrix.shape[1]:
        tile[ty, tx] = matrix[top + ty, left + tx]
    else:
        tile[ty, tx] = 0


@cubinet.export(
    "(T[:, ::1], T[:, ::1])",
    types=FLOATS,
    shapes={"a": "m n", "out": "n m"},
    outputs="out",
    over="n m",
    block=(TILE, TILE),
)
@cuda.jit
def transpose(a, out):
    """Write the transpose of a to out, which must not overlap it."""
    tile = cuda.shared.array((TILE, PADDED), a.dtype)
    ty, tx = cuda.threadIdx.y, cuda.threadIdx.x
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    load_tile(tile, a, top, left)
    cuda.syncthreads()
    if left + ty < out.shape[0] and top + tx < out.shape[1]:
        out[left + ty, top + tx] = tile[tx, ty]


@cubinet.export(
    "(T[:, ::1], T[:, ::1], T[:, ::1])",
    types=FLOATS,
    shapes={"a": "*m k", "b": "k n", "out": "*m n"},
    outputs="out",
    over="n m",
    block=(TILE, TILE),
)
@cuda.jit
def matmul(a, b, out):
    """Write the matrix product a @ b to out, which must not overlap either."""
    a_tile = cuda.shared.array((TILE, TILE), a.dtype)
    b_tile = cuda.shared.array((TILE, TILE), a.dtype)
    ty, tx = cuda.threadIdx.y, cuda.threadIdx.x
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    total = a.dtype.type(0)
    for start in range(0, a.shape[1], TILE):
        load_tile(a_tile, a, top, start)
        load_tile(b_tile, b, start, left)
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[ty, k] * b_tile[k, tx]
        cuda.syncthreads()
    if top + ty < out.shape[0] and left + tx < out.shape[1]:
        out[top + ty, left + tx] = total


@cubinet.export(
    "(T[:, ::1], T[:, ::1], T[:, ::1])",
    types=FLOATS,
    shapes={"a": "*m k", "b": "n k", "out": "*m n"},
    outputs="out",
    over="n m",
    block=(TILE, TILE),
)
@cuda.jit
def pairwise_distances(a, b, out):
    """Write the Euclidean distance between rows a[i] and b[j] to out[i, j].

    Differences are taken before squaring, so points that are close keep their precision.
    out must not overlap a or b.
    """
    a_tile = cuda.shared.array((TILE, TILE), a.dtype)
    b_tile = cuda.shared.array((TILE, PADDED), a.dtype)
    ty, tx = cuda.threadIdx.y, cuda.threadIdx.x
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
    total = a.dtype.type(0)
    for start in range(0, a.shape[1], TILE):
        load_tile(a_tile, a, top, start)
        load_tile(b_tile, b, left, start)
        cuda.syncthreads()
        for k in range(TILE):
            difference = a_tile[ty, k] - b_tile[tx, k]
            total += difference * difference
        cuda.syncthreads()
    if top + ty < out.shape[0] and left + tx < out.shape[1]:
        out[top + ty, left + tx] = math.sqrt(total)
