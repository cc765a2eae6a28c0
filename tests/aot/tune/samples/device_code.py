"""The project's kernels. Programs use them through a wheel, or as Numba's dispatchers."""

from numba import cuda


@cuda.jit("(f4[:, ::1], f4[:, ::1])")
def accumulate(a, out):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < a.shape[1]:
        out[i, j] += a[i, j]


@cuda.jit("(f4[:], f4[::1])")
def total(x, out):
    i = cuda.grid(1)
    if i < len(x):
        cuda.atomic.add(out, 0, x[i])


@cuda.jit("(i4[:],)")
def loud(x):
    if cuda.grid(1) == 0:
        print("once", x[0])
