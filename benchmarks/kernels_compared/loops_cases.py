"""The inputs, launch shapes and results of the kernels in loops_device.py."""

import cupy as cp
import numpy as np
from cupyx.scipy.special import erfc

from .cases import Case, line, plane, random, squared_distances, zeros


def brighten(n=4096):
    image, gain = (random(n, n, 3) * 256).astype("u1"), np.float32(1.5)
    arguments = image, gain, zeros(n, n, 3, dtype="u1")
    expected = cp.minimum(image.astype("f4") * gain, 255).astype("u1")
    return Case("uint8 image", *plane(n), arguments, (n, n, 3), expected)


def matvec(rows=16384, columns=4096):
    a, x = random(rows, columns), random(columns)
    arguments, expected = (a, x, zeros(rows)), a.astype("f8") @ x
    return Case("matrix times vector", *line(rows), arguments, (rows, columns), expected)


def forces(n=2**15):
    position, softening, expected = random(n, 3), np.float32(0.01), zeros(n, 3)
    for start in range(0, n, 4096):
        part = position[start : start + 4096]
        pull = (squared_distances(part, position) + softening) ** -1.5
        expected[start : start + 4096] = pull @ position - pull.sum(1)[:, None] * part
    arguments = position, softening, zeros(n, 3)
    return Case("all-pairs forces", *line(n), arguments, (n, 3), expected, flops=18 * n**2)


def nearest_site(n=2**20, count=256, depth=8):
    sites, expected = random(count, depth), cp.random.randint(0, count, n)
    arguments = sites[expected] + random(n, depth) / 100, sites, zeros(n, dtype="i4")
    sizes = n, count, depth
    return Case("nearest site", *line(n), arguments, sizes, expected, flops=3 * n * count * depth)


def window_sums(image, radius, mode):
    padded, n, side = cp.pad(image, radius, mode), len(image), 2 * radius + 1
    return sum(padded[p : p + n, q : q + n] for p, q in np.ndindex(side, side))


def clamped_window(n=4096, radius=2):
    image = random(n, n)
    arguments, expected = (image, radius, zeros(n, n)), window_sums(image, radius, "edge")
    return Case("clamped window", *plane(n), arguments, (n, n), expected)


def periodic_window(n=4096, radius=2):
    u = random(n, n)
    arguments, expected = (u, radius, zeros(n, n)), window_sums(u, radius, "wrap")
    return Case("periodic window", *plane(n), arguments, (n, n), expected)


def bounded_neighbours(n=8192):
    u = random(n, n)
    arguments, expected = (u, zeros(n, n)), window_sums(u, 1, "constant")
    return Case("tested neighbours", *plane(n), arguments, (n, n), expected)


def atomic_sum(n=2**22):
    x = random(n).astype("f8")
    return Case("atomic sum", *line(n), (x, zeros(1, dtype="f8")), (n,), x.sum(keepdims=True))


def count_labels(n=2**24, count=8):
    labels = cp.random.randint(0, count, n).astype("i4")
    arguments, expected = (labels, zeros(count, dtype="i4")), cp.bincount(labels, minlength=count)
    return Case("atomic counts", *line(n), arguments, (n,), expected)


def escape_time(n=4096, limit=100):
    """With a higher limit, rounding would decide some counts, and CuPy rounds otherwise."""
    left, bottom, step = -2.25, -1.5, 3 / 2 ** (n - 1).bit_length()  # so that points are exact
    c = left + cp.arange(n) * step + 1j * (bottom + cp.arange(n)[:, None] * step)
    z, expected = cp.zeros_like(c), cp.full(c.shape, limit)
    for count in range(limit):
        z = cp.where(expected == limit, z * z + c, 0)
        expected[z.real * z.real + z.imag * z.imag >= 4] = count
    arguments = left, bottom, step, limit, zeros(n, n, dtype="i4")
    return Case(
        "escape time", *plane(n), arguments, (n, n), expected, flops=10 * int(expected.sum())
    )


def option_prices(n=2**26):
    spot, strike, years = 5 + 25 * random(n), 1 + 99 * random(n), 0.25 + 9.75 * random(n)
    rate, volatility = np.float32(0.02), np.float32(0.3)
    spread = volatility * cp.sqrt(years)
    d = (cp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    paid = strike * cp.exp(-rate * years)
    expected = (spot * erfc(-d / 2**0.5) - paid * erfc((spread - d) / 2**0.5)) / 2
    arguments = spot, strike, years, rate, volatility, zeros(n)
    return Case("option prices", *line(n), arguments, (n,), expected)


CASES = [
    brighten, matvec, forces, nearest_site, clamped_window, periodic_window, bounded_neighbours,
    atomic_sum, count_labels, escape_time, option_prices,
]  # fmt: skip
