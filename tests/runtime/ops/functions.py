"""Kernels with declared outputs, for the tests of this folder."""

import numpy as np
from numba import cuda

import cubinet

PAIR = np.dtype([("low", "f4"), ("high", "i8")], align=True)


@cubinet.export(
    "(T[:, ::1], T[::1], S, T[:, ::1], S[::1])",
    types={"T S": [("float16", "float32"), ("float32", "float32"), ("float64", "float64")]},
    shapes={"x": "*m n", "w": "n", "y": "*m n", "total": "*m"},
    grid="m",
    block=32,
    outputs=["y", "total"],
    zeroed=["total"],
)
@cuda.jit
def weigh(x, w, shift, y, total):
    """y = x * x * w + shift, and the sums of the rows of x."""
    row = cuda.blockIdx.x
    for i in range(cuda.threadIdx.x, x.shape[1], cuda.blockDim.x):
        y[row, i] = x[row, i] * x[row, i] * w[i] + shift
        cuda.atomic.add(total, row, x[row, i])


@cubinet.export(
    "(T[:, ::1], S[::1], T[:, ::1], T[::1], T[:, ::1], S[::1])",
    types={"T S": [("float16", "float32"), ("float32", "float32"), ("float64", "float64")]},
    shapes={"dy": "*m n", "grad_total": "*m", "x": "*m n", "w": "n", "dx": "*m n", "dw": "n"},
    over="n m",
    outputs=["dw", "dx"],
    zeroed=["dw"],
)
@cuda.jit
def weigh_backward(dy, grad_total, x, w, dx, dw):
    i, row = cuda.grid(2)
    if row < x.shape[0] and i < x.shape[1]:
        dx[row, i] = (x[row, i] + x[row, i]) * w[i] * dy[row, i] + grad_total[row]
        cuda.atomic.add(dw, i, x[row, i] * x[row, i] * dy[row, i])


@cubinet.export("(f4[:], f4[:], f4)", shapes={"out": "*n", "x": "*n"}, over="n", outputs="out")
@cuda.jit
def scale(out, x, factor=2.0):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = factor * x[i]


@cubinet.export(
    ["(i8, i4, i4[::1])", "(i8, f8, f8[::1])"], shapes={"out": "n"}, over="n", outputs="out"
)
@cuda.jit
def full(n, value, out):
    i = cuda.grid(1)
    if i < n:
        out[i] = value


@cubinet.export(
    "(f4[:, :], f4[::1, :], PAIR[::1], Array(f4, 0, 'C'))",
    shapes={"x": "m n", "copy": "m n", "ends": "m", "count": ""},
    grid="n m",
    outputs=["copy", "ends", "count"],
    zeroed=["count"],
)
@cuda.jit
def forms(x, copy, ends, count):
    column, row = cuda.blockIdx.x, cuda.blockIdx.y
    if cuda.threadIdx.x == 0:
        copy[row, column] = x[row, column]
        if column == 0:
            ends[row].low, ends[row].high = x[row, 0], cuda.gridDim.x
            if row == 0:
                count[()] = cuda.gridDim.x * cuda.gridDim.y


@cubinet.export(
    "(f4[::1, :], Optional(f4[::1]), UniTuple(i8, 2), f4[::1, :])",
    shapes={"x": "m n", "bias": "n", "y": "m n"},
    over="m n",
    outputs="y",
)
@cuda.jit
def columns(x, bias, pair, y):
    row, column = cuda.grid(2)
    if row < x.shape[0] and column < x.shape[1]:
        y[row, column] = pair[0] * x[row, column] + pair[1]
        if bias is not None:
            y[row, column] += bias[column]


@cubinet.export("(f4, f4[::1], f4[::1])", shapes={"x": "n", "y": "n"}, over="n")
@cuda.jit
def axpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


@cubinet.export(
    ["(c8[::1], f4[::1])", "(f4[::1], c8[::1])"], shapes={"x": "n", "y": "n"}, over="n", outputs="y"
)
@cuda.jit
def magnitude(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = abs(x[i])


@cubinet.export(
    ["(f4[::1], f4, f4[::1])", "(f4[:], f8, f8[::1])"],
    shapes={"x": "n", "y": "n"},
    over="n",
    outputs="y",
)
@cuda.jit
def lift(x, by, y):
    """In a plain launch, the strides of x decide the dtype of y."""
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] + by
