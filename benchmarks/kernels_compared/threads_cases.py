"""The inputs, launch shapes and results of the kernels in threads_device.py."""

import cupy as cp
import numpy as np

from .cases import Case, line, plane, random, squared_distances, zeros


def half_product(n=2**27):
    x, y = random(n).astype("f2"), random(n).astype("f2")
    arguments = x, y, zeros(n, dtype="f2")
    return Case("float16 product", *line(n), arguments, (n,), x * y, flops=n)


def threshold(n=16384):
    image, level = (random(n, n) * 256).astype("u1"), np.uint8(100)
    arguments, expected = (
        (image, level, zeros(n, n, dtype="u1")),
        (image > level).astype("u1") * 255,
    )
    return Case("uint8 threshold", *plane(n), arguments, (n, n), expected)


def jacobi(n=8192):
    u, expected = random(n, n).astype("f8"), zeros(n, n, dtype="f8")
    expected[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    arguments = u, zeros(n, n, dtype="f8")
    return Case("2-D stencil, x on rows", *plane(n), arguments, (n, n), expected, flops=4 * n**2)


def periodic(n=512):
    u = random(n, n, n)
    expected = sum(cp.roll(u, shift, axis) for shift in (1, -1) for axis in range(3)) - 6 * u
    shape, arguments = ((n // 8,) * 3, (8, 8, 8)), (u, zeros(n, n, n))
    return Case("3-D periodic stencil", *shape, arguments, (n, n, n), expected, flops=7 * n**3)


def min_plus(n=2048):
    a, b, expected = random(n, n), random(n, n), zeros(n, n) + np.inf
    for k in range(n):
        cp.minimum(expected, a[:, k, None] + b[k], out=expected)
    arguments = a, b, zeros(n, n)
    return Case("min-plus product", *plane(n), arguments, (n, n, n), expected, flops=2 * n**3)


def product64(n=2048):
    a, b = random(n, n).astype("f8"), random(n, n).astype("f8")
    arguments = a, b, zeros(n, n, dtype="f8")
    return Case("float64 product", *plane(n), arguments, (n, n, n), a @ b, flops=2 * n**3)


def row_distances(n=4096, depth=50):
    x, y = random(n, depth), random(n, depth)
    arguments, expected = (x, y, zeros(n, n)), cp.sqrt(squared_distances(x, y))
    flops = 3 * depth * n**2
    return Case("distances of rows", *plane(n), arguments, (n, n, depth), expected, flops=flops)


def triad(n=2**26):
    x, y = random(n).astype("f8"), random(n).astype("f8")
    arguments = x, y, zeros(n, dtype="f8")
    return Case("float64 triad", *line(n), arguments, (n,), x + 3 * y, flops=2 * n)


def scramble(n=2**23):
    x = expected = cp.arange(n, dtype="u4")
    for _ in range(256):
        expected = (expected ^ (expected >> 15)) * np.uint32(2246822519)
    arguments = x, zeros(n, dtype="u4")
    return Case("integer hash", *line(n), arguments, (n,), expected, flops=3 * 256 * n)


CASES = [
    half_product, threshold, jacobi, periodic, min_plus, product64, row_distances, triad, scramble,
]  # fmt: skip
