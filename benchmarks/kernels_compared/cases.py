"""For each kernel: its inputs, its launch shape, and the result as CuPy computes it."""

from dataclasses import dataclass

import cupy as cp
import numpy as np

BLOCK, TILE = 256, 16
WAVE = 1024  # blocks of a grid-stride loop


@dataclass
class Case:
    title: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: tuple  # the last is the output
    sizes: tuple[int, ...]  # what the twin takes after those
    expected: cp.ndarray
    flops: int = 0  # the arithmetic that the algorithm needs; 0 where memory is plainly its limit

    @property
    def bytes(self):
        """The least traffic to device memory: each array once."""
        return sum(each.nbytes for each in self.arguments if isinstance(each, cp.ndarray))


def random(*shape):
    return cp.random.random(shape, dtype=cp.float32)


def zeros(*shape, dtype=cp.float32):
    return cp.zeros(shape, dtype)


def line(n):
    return (-(-n // BLOCK),), (BLOCK,)


def plane(n, block=(TILE, TILE)):
    return (n // block[0], n // block[1]), block


def saxpy(n=2**27):
    a, x, y = np.float32(2), random(n), random(n)
    return Case("saxpy", *line(n), (a, x, y, zeros(n)), (n,), a * x + y)


def stencil5(n=8192):
    u, expected = random(n, n), zeros(n, n)
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    expected[1:-1, 1:-1] = (u[1:-1, 1:-1] + around) / 5
    return Case("5-point stencil", *plane(n, (32, 8)), (u, zeros(n, n)), (n, n), expected)


def stencil7(n=512):
    u, expected, inside = random(n, n, n), zeros(n, n, n), (slice(1, -1),) * 3
    around = sum(cp.roll(u, shift, axis) for shift in (1, -1) for axis in range(3))
    expected[inside] = (around - 6 * u)[inside]
    shape = (n // 32, n // 4, n // 2), (32, 4, 2)
    return Case("7-point stencil", *shape, (u, zeros(n, n, n)), (n, n, n), expected)


def matmul(n=2048, title="matrix product"):
    a, b = random(n, n), random(n, n)
    return Case(title, *plane(n), (a, b, zeros(n, n)), (n, n, n), a.astype("f8") @ b, 2 * n**3)


def matmul_tiled(n=2048):
    return matmul(n, title="tiled matrix product")


def pairwise(n=1024):
    x, y = random(n, n), random(n, n)
    expected = squared_distances(x, y.T)
    return Case("pairwise distances", *plane(n), (x, y, zeros(n, n)), (n, n, n), expected, 3 * n**3)


def squared_distances(a, b):
    a, b = a.astype("f8"), b.astype("f8")
    return (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T


def nbody(n=2**15):
    position, mass, softening = random(n, 3), random(n) / n, np.float32(0.01)
    expected = zeros(n, 3)
    for start in range(0, n, 4096):
        part = position[start : start + 4096]
        pull = mass * (squared_distances(part, position) + softening) ** -1.5
        expected[start : start + 4096] = pull @ position - pull.sum(1)[:, None] * part
    return Case(
        "n-body", *line(n), (position, mass, softening, zeros(n, 3)), (n,), expected, 18 * n**2
    )


def convolve(n=4096, side=7):
    image, weights = random(n, n), random(side, side)
    padded = cp.pad(image, side // 2)
    expected = sum(weights[p, q] * padded[p : p + n, q : q + n] for p, q in np.ndindex(side, side))
    arguments, sizes = (image, weights, zeros(n, n)), (n, n, side, side)
    return Case(
        "2-D convolution", *plane(n, (32, 8)), arguments, sizes, expected, 2 * (side * n) ** 2
    )


def spmv(n=2**21):
    """Rows of 1 to 31 entries, in a band."""
    ends = cp.cumsum(cp.random.randint(1, 32, n))
    starts = cp.concatenate([zeros(1, dtype=ends.dtype), ends])
    count = int(ends[-1])
    rows = cp.searchsorted(ends, cp.arange(count), side="right")
    columns = (rows + cp.random.randint(-1000, 1000, count)) % n
    values, x = random(count), random(n)
    expected = cp.bincount(rows, values * x[columns])
    arguments = starts.astype("i4"), columns.astype("i4"), values, x, zeros(n)
    return Case("sparse matrix-vector", *line(n), arguments, (n,), expected)


def kmeans(n=2**20, clusters=32, depth=16):
    centers = random(clusters, depth)
    expected = cp.random.randint(0, clusters, n)
    points = centers[expected] + random(n, depth) / 20
    arguments = points, centers, zeros(n, dtype="i4")
    return Case(
        "k-means assignment",
        *line(n),
        arguments,
        (n, clusters, depth),
        expected,
        3 * n * clusters * depth,
    )


def reduction(n=2**27):
    x = random(n)
    expected = x.reshape(-1, WAVE, BLOCK).sum((0, 2), dtype="f8")
    return Case("reduction", (WAVE,), (BLOCK,), (x, zeros(WAVE)), (n,), expected)


def histogram(n=2**27, bins=256):
    x = random(n)
    expected = cp.bincount((x * bins).astype("i4"))[:bins]
    arguments = x, np.float32(0), np.float32(bins), zeros(bins, dtype="i4")
    return Case("histogram", (WAVE,), (BLOCK,), arguments, (n,), expected)


def column_sums(rows=512, columns=2**18):
    a, weights = random(rows, columns), random(rows)
    arguments, expected = (a, weights, zeros(columns)), weights.astype("f8") @ a
    return Case("weighted column sums", *line(columns), arguments, (rows, columns), expected)


def rgba_to_gray(width=7680, height=4320):
    pixels = random(height, width, 4)
    expected = (pixels[..., :3] * cp.array([0.299, 0.587, 0.114], "f4")).sum(2) * pixels[..., 3]
    arguments = pixels.ravel(), width, height, zeros(width * height)
    return Case("RGBA to grey", *line(width * height), arguments, (), expected[::-1].ravel())


CASES = [
    saxpy, stencil5, stencil7, matmul, matmul_tiled, pairwise, nbody, convolve, spmv, kmeans,
    reduction, histogram, column_sums, rgba_to_gray,
]  # fmt: skip
