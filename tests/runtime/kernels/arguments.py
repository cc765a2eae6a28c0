"""A kernel for each kind of argument. Each copies what it was given to where a test can see it."""

import enum

import numpy as np
from numba import cuda, from_dtype, types
from numba.cuda.random import xoroshiro128p_next, xoroshiro128p_type

import cubinet

NUMBERS = "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
SCALARS = [*NUMBERS.split(), "complex64", "complex128", "NPDatetime('ms')", "NPTimedelta('ms')"]
PARTICLE = from_dtype(np.dtype([("id", "i2"), ("mass", "f8"), ("at", "f4", (3,))], align=True))


class Colour(enum.Enum):
    RED = 1
    BLUE = 7


class Level(enum.IntEnum):
    LOW = -2
    HIGH = 5


@cubinet.export("(T, T[::1])", types={"T": SCALARS}, optimize=False)
@cuda.jit
def echo(value, out):
    """Store the value."""
    out[0] = value


@cubinet.export("(i1, f8, u2, c8, b1, i2[:, :], u1, f4, u8, i4, f8[::1], i8[::1])")
@cuda.jit
def mixture(a, b, c, d, e, matrix, f, g, h, i, reals, integers):
    reals[0], reals[1], reals[2], reals[3] = b, d.real, d.imag, g
    integers[0], integers[1], integers[2], integers[3] = a, c, e, f
    integers[4], integers[5], integers[6] = h >> np.uint64(1), i, matrix[-1, -1]


@cubinet.export("(Array(int16, 5, 'A'), int64[::1])")
@cuda.jit
def measure(array, out):
    out[0], out[1] = array.size, array.itemsize
    for axis in range(5):
        out[2 + axis] = array.shape[axis]
        out[7 + axis] = array.strides[axis]


@cubinet.export("(Array(float64, 0, 'C'), float64[::1])")
@cuda.jit
def unwrap(array, out):
    out[0] = array[()]


@cubinet.export("(Tuple((i1, Tuple((f8, UniTuple(i2, 2))), Tuple(()), c8, f8[::1])), f8[::1])")
@cuda.jit
def nested(given, out):
    out[0], out[1] = given[0], given[1][0]
    out[2], out[3] = given[1][1]
    out[4] = given[3].imag
    given[4][0] += 1


@cubinet.export("(UniTuple(f4[::1], 20), f4[::1])", optimize=False)
@cuda.jit
def gather(arrays, out):
    for index in range(20):
        out[index] = arrays[index][0]


@cubinet.export([(PARTICLE, PARTICLE[:])], shapes={"particles": "n"}, over="n")
@cuda.jit
def shift(by, particles):
    i = cuda.grid(1)
    if i < particles.size:
        particles[i]["id"] += by["id"]
        particles[i]["mass"] *= by["mass"]
        particles[i]["at"][2] += by["at"][1]


@cubinet.export([(PARTICLE,)])
@cuda.jit
def weigh(particle):
    particle["mass"] = 2.5


@cubinet.export([(xoroshiro128p_type[::1], types.uint64[::1])], shapes={"out": "n"}, over="n")
@cuda.jit
def draw(states, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = xoroshiro128p_next(states, i)


@cubinet.export(
    [(types.EnumMember(Colour, types.int64), types.IntEnumMember(Level, types.int64), types.i8[:])]
)
@cuda.jit
def choose(colour, level, out):
    out[0], out[1] = colour.value, level.value


@cubinet.export("(f8[::1], none, Optional(f4), i4, Omitted(2.5))")
@cuda.jit
def options(out, nothing, maybe, count=3, scale=2.5):
    out[0] = -1 if maybe is None else maybe + 0
    out[1], out[2] = count, scale


@cubinet.export("(CPointer(int32), voidptr, int32)")
@cuda.jit
def store(pointer, unused, value):
    pointer[1] = value


@cuda.jit("()")
def idle():
    pass
