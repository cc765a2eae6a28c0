"""Ufuncs and reductions for the tests. Each signature costs two or three kernels."""

import math

from numba import cuda, guvectorize, vectorize

import cubinet

OFFSET = 1


@vectorize(["f4(f4, f4)", "f2(f2, f2)", "i4(i4, i4)"], target="cuda", identity=0)
def add(x, y):
    """The sum of two numbers."""
    return x + y


@vectorize(["f4(f4, f4, f4)", "f8(f8, f8, f8)"], target="cuda")
def axpy(a, x, y):
    return a * x + y


@vectorize(["b1(i1, b1)"], target="cuda")
def above(x, enabled):
    return enabled and x > OFFSET


OFFSET = 100  # too late


@vectorize(["c8(c8, f4)"], target="cuda")
def scaled(z, factor):
    return z * factor


@cubinet.export("T(T)", types={"T": ["bfloat16"]})
@vectorize(target="cuda")
def doubled(x):
    return x + x


@cubinet.export("bfloat16(bfloat16)")
@vectorize(target="cuda")
def doubled_backward(dout):
    return dout + dout


@guvectorize(["(f4[:, :], f4[:], f4[:])"], "(m,n),(n)->(m)", target="cuda")
def matvec(a, x, y):
    for i in range(a.shape[0]):
        y[i] = 0
        for j in range(a.shape[1]):
            y[i] += a[i, j] * x[j]


@guvectorize(["(f8[::1], f8, f8[:], f8[::1], f8[:])"], "(n),(),()->(n),()", target="cuda")
def reverse(x, factor, offset, y, norm):
    norm[0] = 0
    for i in range(len(x)):
        y[i] = factor * x[len(x) - 1 - i] + offset[0]
        norm[0] += x[i] * x[i]
    norm[0] = math.sqrt(norm[0])


@guvectorize(["(i4[::1, :], i4[::1, :])"], "(m,n)->(n,m)", target="cuda")
def transposed(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            b[j, i] = a[i, j]


@cubinet.export(["f4(f4, f4)", "(i8[:],)"])
@cuda.reduce
def total(a, b):
    return a + b


either = cuda.reduce(lambda a, b: a | b)


@guvectorize(["(f4, f4, f4, f4[:], f4[:], f4[:])"], "(),(),()->(),(),()", target="cuda")
def axpy_backward(a, x, dout, da, dx, dy):
    da[0], dx[0], dy[0] = dout * x, dout * a, dout


@guvectorize(["(f4[:], f4, f4[:])"], "(n),()->(n)", target="cuda")
def total_backward(arr, dout, darr):
    darr[:] = dout
