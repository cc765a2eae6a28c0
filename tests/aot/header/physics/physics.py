"""A device function for each way of passing a value, and kernels to launch from C++."""

import enum
import math

import numpy as np
from numba import cuda, from_dtype, types

import cubinet

Particle = from_dtype(
    np.dtype([("alive", "?"), ("position", "f8", 3), ("énergie", "f4"), ("class", "i2")], True)
)
Sparse = from_dtype(
    np.dtype({"names": ["tag", "weight"], "formats": ["S3", "f8"], "offsets": [0, 16]})
)


class Event(enum.IntEnum):
    CAPTURE = -3
    FISSION = 7


@cubinet.export()
@cuda.jit(device=True)
def move(particle: Particle, distance: types.float64) -> types.boolean:
    """Move a particle along z */ and say whether it is still alive."""
    particle.position[2] += distance
    particle["énergie"] /= 2
    particle["class"] -= 1
    return particle.alive


@cubinet.export(types.void(Sparse[::1], types.int64))
@cuda.jit(device=True)
def double_weight(bank, i):
    bank[i].weight *= 2


@cubinet.export("int8(int8)")
@cuda.jit(device=True)
def negate(x):
    return -x


@cubinet.export("int64(boolean, int8, uint16, int32, uint64, float32)")
@cuda.jit(device=True)
def add_all(flag, a, b, c, d, e):
    return flag + a + b + c + types.int64(d) + int(e)


@cubinet.export("float16(boolean, float16, float16)")
@cuda.jit(device=True)
def choose(first, a, b):
    return a if first else b


@cubinet.export("int64(int32[:, ::1], int32[::1, :])")
@cuda.jit(device=True)
def corners(c, f):
    return c[-1, 0] + 10 * f[0, -1] + 100 * c.size + 1000 * f.strides[1]


@cubinet.export("int32(int32[:, :])")
@cuda.jit(device=True)
def last(strided):
    return strided[-1, -1]


@cubinet.export("void(CPointer(int32), Tuple((int8, complex64)), optional(int32))")
@cuda.jit(device=True)
def store(out, pair, extra):
    out[1] = pair[0] + int(pair[1].imag) + (100 if extra is None else extra)


@cubinet.export((types.IntEnumMember(Event, types.int64),))
@cuda.jit(device=True)
def other_event(event):
    return Event.FISSION if event == Event.CAPTURE else Event.CAPTURE


@cubinet.export("complex128(complex128)")
@cuda.jit(device=True)
def square(z):
    return z * z


@cubinet.export("Tuple((boolean, int8, UniTuple(float64, 2)))(float64)")
@cuda.jit(device=True)
def split(x):
    return x < 0, types.int8(x), (math.exp(x), x)


@cubinet.export((types.int8, Particle[::1], types.complex64, types.float32[:, ::1], types.int32))
@cuda.jit
def record_moves(steps, particles, scale, out, bias):
    i = cuda.grid(1)
    if i < len(particles):
        move(particles[i], 1.0 * steps)
        out[i, -1] = particles[i].position[2] * scale.imag + bias
