"""Kernels too small to matter, so that all of their time is the launch."""

from numba import cuda

import cubinet


@cubinet.export(
    "(float32, float32[::1], float32[::1], float32[::1])",
    shapes={"x": "n", "y": "n", "out": "n"},
    over="n",
)
@cuda.jit
def saxpy(a, x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a * x[i] + y[i]


@cubinet.export("(" + "float32[::1], " * 20 + ")")
@cuda.jit
def add19(out, a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q, r, s, t):
    at = cuda.grid(1)
    if at < out.size:
        first = a[at] + b[at] + c[at] + d[at] + e[at] + f[at] + g[at] + h[at] + i[at] + j[at]
        out[at] = first + k[at] + m[at] + n[at] + o[at] + p[at] + q[at] + r[at] + s[at] + t[at]
