"""Kernels with too little work for a thread, or with x along the rows. See threads_twins.cu.

The last two are beyond any rewrite.
"""

import math

from numba import cuda, float32, float64, uint8, uint32


@cuda.jit("(f2[::1], f2[::1], f2[::1])")
def half_product(x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] * y[i]


@cuda.jit("(u1[:, ::1], u1, u1[:, ::1])")
def threshold(image, level, out):
    row, column = cuda.grid(2)
    if row < image.shape[0] and column < image.shape[1]:
        out[row, column] = uint8(255) if image[row, column] > level else uint8(0)


@cuda.jit("(f8[:, ::1], f8[:, ::1])")
def jacobi(u, out):
    i, j = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@cuda.jit("(f4[:, :, ::1], f4[:, :, ::1])")
def periodic(u, out):
    i, j, k = cuda.grid(3)
    nx, ny, nz = u.shape
    if i < nx and j < ny and k < nz:
        out[i, j, k] = (
            u[(i + 1) % nx, j, k]
            + u[(i - 1) % nx, j, k]
            + u[i, (j + 1) % ny, k]
            + u[i, (j - 1) % ny, k]
            + u[i, j, (k + 1) % nz]
            + u[i, j, (k - 1) % nz]
            - float32(6) * u[i, j, k]
        )


@cuda.jit("(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def min_plus(a, b, c):
    i, j = cuda.grid(2)
    if i >= c.shape[0] or j >= c.shape[1]:
        return
    best = float32(math.inf)
    for k in range(a.shape[1]):
        best = min(best, a[i, k] + b[k, j])
    c[i, j] = best


@cuda.jit("(f8[:, :], f8[:, :], f8[:, :])")
def product64(a, b, c):
    j = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    i = cuda.blockIdx.y * cuda.blockDim.y + cuda.threadIdx.y
    if i < c.shape[0] and j < c.shape[1]:
        total = float64(0)
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


@cuda.jit(device=True)
def distance(p, q):
    total = float32(0)
    for k in range(len(p)):
        difference = p[k] - q[k]
        total += difference * difference
    return math.sqrt(total)


@cuda.jit("(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def row_distances(x, y, out):
    i, j = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        out[i, j] = distance(x[i], y[j])


@cuda.jit("(f8[::1], f8[::1], f8[::1])")
def triad(x, y, out):
    """Device memory is its limit already."""
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] + 3.0 * y[i]


@cuda.jit("(u4[::1], u4[::1])")
def scramble(x, out):
    """Arithmetic is its limit already."""
    i = cuda.grid(1)
    if i < out.size:
        state = x[i]
        for _ in range(256):
            state = uint32(uint32(state ^ uint32(state >> uint32(15))) * uint32(2246822519))
        out[i] = state
