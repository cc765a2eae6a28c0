"""The kernels that the host API's tests launch."""

import numpy as np
from numba import cuda, float64, from_dtype
from numba.cuda.random import xoroshiro128p_type, xoroshiro128p_uniform_float64

Particle = from_dtype(np.dtype([("mass", "f8"), ("kind", "i2"), ("at", "f4", (3,))], align=True))


@cuda.jit("(f4[:], f4[:])")
def add_into(x, y):
    i = cuda.grid(1)
    if i < len(y):
        y[i] += x[i]


@cuda.jit((Particle[::1], Particle))
def move(particles, step):
    i = cuda.grid(1)
    if i < len(particles):
        particles[i].mass += step.mass
        particles[i].at[2] += step.at[2]


@cuda.jit((xoroshiro128p_type[::1], float64[::1]))
def draw(states, out):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = xoroshiro128p_uniform_float64(states, i)


@cuda.jit("(i8, f4[::1])")
def slowly_count(steps, out):
    for _ in range(steps):
        cuda.nanosleep(1_000_000)
        out[0] += 1


@cuda.jit("(f4[::1],)")
def count_blocks(out):
    cuda.cg.this_grid().sync()
    if cuda.grid(1) == 0:
        out[0] = cuda.gridDim.x
