import collections
import enum
import math

import numpy as np
from numba import cuda, int32, njit

import cubinet

TILE, WIDE, SHAPE, SIZES = 4, np.uint8(200), (2, 3), [5, 6]
SETTINGS = {"halo": 1, "taps": [0.25, 0.75]}
BLOCK = collections.namedtuple("Block", "x y")(8, 2)
STEPS = [(0, 1), (1, 0), (-1, -1)]
PRIMES = {2, 3, 5}
RAGGED = [[1, 2], [3]]
NOTHING = []
LONG = tuple(range(1500))
HALF = np.arange(5000.0)  # 40,000 bytes, so that a second copy would not fit in constant memory
LARGE = np.arange(30000, dtype="i4").reshape(100, 300).T
POINT = np.array([(1, 2.5)], np.dtype([("tag", "u1"), ("x", "f8")], align=True))[0]


class Size(enum.IntEnum):
    SMALL = 3


@cuda.jit(device=True)
def padded(count):
    return -(-count // TILE) * TILE


@njit
def inner(count):
    return cuda.local.array(count + 1, np.int8).size


@cuda.jit(device=True)
def outer(count, times=2):
    return inner(count * times)


@cuda.jit(inline="always")
def inlined(count):
    return cuda.local.array(count * 2, np.int8).size


@cubinet.export("(i8[::1], UniTuple(f4, 5))")
@cuda.jit
def shapes(out, five):
    tile = cuda.shared.array((TILE, TILE + 2 * SETTINGS["halo"]), np.float32)
    rows, columns = SHAPE
    rows += 1
    out[0] = tile.size
    out[1] = cuda.local.array(WIDE * 2, np.int8).size
    out[2] = cuda.local.array(shape=(*SHAPE, rows), dtype=float).size
    out[3] = cuda.local.array(SIZES, int).size
    out[4] = cuda.local.array(tile.shape[::-1], bool).shape[0]
    out[5] = cuda.local.array(len(five) + out.ndim, "i1").size
    out[6] = cuda.shared.array(BLOCK.x * BLOCK.y * 4 // cuda.warpsize, int32).size
    out[7] = cuda.local.array(max(math.ceil(TILE / 3), int32(1)) << Size.SMALL, int32).size
    out[8] = cuda.local.array(padded(columns + 2), int32, alignment=TILE * 4).size
    out[9] = cuda.local.array(7 if TILE * 2 > 5 else 9, int32).size
    out[10] = cuda.local.array(LARGE.shape[1] // np.prod(SHAPE), int32).size
    out[11] = outer(TILE + 1) + 100 * outer(1, times=TILE - 1)
    out[12] = inlined(TILE - 1)
    vectors = cuda.shared.array(2, cuda.int32x2)
    vectors[1] = cuda.int32x2(1, 9)
    out[13] = vectors[1].y


@cubinet.export("(i8, f8[::1])")
@cuda.jit
def containers(one, out):
    out[0] = SETTINGS["taps"][one] + SETTINGS.get("absent", 2) + len(SETTINGS)
    for dx, dy in STEPS:
        out[1] = out[1] * 10 + dx + 2 * dy + 3
    out[2] = (one + 2 in PRIMES) + 10 * (one in PRIMES) + 100 * (one in [0, 1])
    out[3] = RAGGED[0][one] + RAGGED[1][0]
    out[4] = LONG[1400 + one]
    weights = [1, 0.5, 0.25]
    for each in [one, 2 * one]:
        out[5] += weights[each]
    out[6] = POINT.x + POINT.tag


@njit
def truth(items):
    return (1 if items else 0) + 2 * (not items)


@cubinet.export("(i8[::1], f8[::1])")
@cuda.jit
def python_functions(x, out):
    out[0] = truth(SIZES) + 10 * truth(NOTHING) + 100 * truth([0])
    for each in NOTHING:
        out[0] += each
    out[1] = any(x) + 2 * all(x) + 4 * all((x[1], x[2]))
    for each in reversed(range(1, x[1], 3)):
        out[2] = 10 * out[2] + each
    for each in reversed(SIZES):
        out[3] = 10 * out[3] + each
    out[4] = math.log(x[1], 2) + math.hypot(x[1], x[0], 6)
    out[5] = math.gcd(x[1], x[2]) + math.lcm(np.uint64(x[1]), x[2])
    out[6] = math.isclose(x[1], 8.1) + 2 * math.isclose(x[1], 8.1, abs_tol=0.2)


@njit
def from_half(index):
    return HALF[index] + cuda.const.array_like(HALF)[index + 1]


def read_tables(index, out):
    out[0] = HALF[index] + from_half(index)
    out[1] = LARGE[index % 300, 99]


tables = cubinet.export("(i8, f8[::1])")(cuda.jit(read_tables))
plain_tables = cubinet.export("(i8, f8[::1])", optimize=False)(cuda.jit(read_tables))
debug_tables = cubinet.export("(i8, f8[::1])")(cuda.jit(read_tables, debug=True, opt=False))


GAINS = {"low": [1.0, 2.0]}


@cuda.jit("(i8, f8[::1])")
def frozen(index, out):
    out[0] = GAINS["low"][index]


GAINS["low"][1] = 99.0
