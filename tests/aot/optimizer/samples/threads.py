"""Kernels for remapping and joining. Each takes two arrays to read and one to write."""

import math

from numba import cuda, float32, int32, uint8

import cubinet

MATRICES = "(f4[:, ::1], f4[:, ::1], f4[:, ::1])"


@cuda.jit(MATRICES)
def stencil(u, v, out):
    i, j = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = v[0, j] * (u[i - 1, j] + u[i, j] + u[i + 1, j]) + u[i, j + 1]


@cuda.jit(MATRICES)
def weighted(u, v, out):
    """Its sums have two products each, and threads along i share one of them."""
    j, i = cuda.grid(2)
    if 0 < i < u.shape[0] and j < u.shape[1]:
        around = float32(0.7) * u[i, j] + float32(0.3) * u[i - 1, j]
        out[i, j] = v[0, j] * v[1, j] + around * u[i, j]


@cuda.jit(MATRICES, launch_bounds=512, lineinfo=True)
def product(a, b, out):
    j = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    i = cuda.threadIdx.y + cuda.blockDim.y * cuda.blockIdx.y
    if i < out.shape[0] and j < out.shape[1]:
        for k in range(min(a.shape[1], b.shape[0])):
            out[i, j] += a[i, k] * b[k, j]


@cuda.jit(device=True)
def distance(p, q):
    total = float32(0)
    for k in range(len(p)):
        total += (p[k] - q[k]) * (p[k] - q[k])
    return math.sqrt(total)


@cuda.jit(MATRICES)
def distances(x, y, out):
    i, j = cuda.grid(2)
    if i >= min(len(out), len(x)) or j >= min(out.shape[1], len(y)):
        return
    out[i, j] = distance(x[i], y[j])


@cuda.jit("(f2[::1], f2[::1], f2[::1])")
def halves(x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] * y[i] + x[i]


@cuda.jit("(u1[:, ::1], u1[:, ::1], u1[:, ::1])")
def brighter(a, b, out):
    i, j = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        out[i, j] = max(a[i, j], b[i, j])


@cubinet.export(specialize={"out.shape[2]": [3]})
@cuda.jit("(u1[:, :, ::1], u1[:, :, ::1], u1[:, :, ::1])")
def blended(a, b, out):
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        for channel in range(out.shape[2]):
            out[y, x, channel] = uint8((a[y, x, channel] + b[y, x, channel]) // 2)


@cuda.jit("(c8[::1, :], c8[::1, :], c8[::1, :])")
def strides_by_grid(a, b, out):
    x, y = cuda.grid(2)
    for i in range(y, out.shape[0], cuda.gridsize(2)[1]):
        for j in range(x, out.shape[1], cuda.gridsize(2)[0]):
            out[i, j] += a[i, j] * b[i, j]


@cuda.jit("(i4[::1], i4[::1], i4[::1])")
def scrambles(x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        state = x[i]
        for _ in range(1000):
            state = int32(int32(state ^ (state >> 7)) * 77 + 1)
        out[i] = state
