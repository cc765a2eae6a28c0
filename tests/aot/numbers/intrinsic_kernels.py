"""The kernels of test_intrinsics.py."""

import numpy as np
from numba import cuda, vectorize
from numba.cuda import random, types
from numba.cuda.random import xoroshiro128p_type
from numba.cuda.types import bfloat16, float32

import cubinet

ALL = 0xFFFFFFFF
ROW = tuple(range(100, 170))
SHUFFLED = ["boolean", "int8", "uint16", "uint32", "uint64", "float16", "complex64", "complex128"]


@cubinet.export("(T[::1], T[:, ::1])", types={"T": SHUFFLED}, optimize=False)
@cuda.jit
def shuffles(x, out):
    lane = cuda.laneid
    out[0, lane] = cuda.shfl_sync(ALL, x[lane], np.int8(5))
    out[1, lane] = cuda.shfl_up_sync(ALL, x[lane], 1)
    out[2, lane] = cuda.shfl_down_sync(ALL, x[lane], 2)
    out[3, lane] = cuda.shfl_xor_sync(ALL, x[lane], 3)


@cubinet.export("(int64[::1], int64[::1])")
@cuda.jit
def predicates(x, out):
    value = x[cuda.laneid]
    out[0] = cuda.syncthreads_count(value > 0)
    out[1] = cuda.syncthreads_count(value)
    out[2] = cuda.syncthreads_count(value / 2**40)
    out[3] = cuda.syncthreads_and(value | 2**32)
    out[4] = cuda.syncthreads_or(value)
    out[5] = cuda.popc(cuda.match_any_sync(ALL, np.uint64(2**62 + cuda.laneid // 2)))
    out[6] = cuda.match_all_sync(ALL, np.uint64(2**62 + cuda.laneid))[1]


@cuda.jit(device=True)
def update(cells, value, old):
    old[0] = cuda.atomic.add(cells, (0, 0), value)
    old[1] = cuda.atomic.sub(cells, (0, 1), value)
    old[2] = cuda.atomic.max(cells, (0, 2), value)
    old[3] = cuda.atomic.min(cells, (0, 3), value)
    old[4] = cuda.atomic.exch(cells, (0, 4), value)
    old[5] = cuda.atomic.nanmax(cells[0], 5, value)


@cubinet.export("(T[:, ::1], T[::1], f8[:, ::1])", types={"T": ["float16", "f4", "i2", "u2"]})
@cuda.jit
def atomics(cells, x, old):
    i = cuda.grid(1)
    update(cells, x[i], old[i])


@cubinet.export("(f4[:, ::1], f4[::1], f8[:, ::1])")
@cuda.jit
def bfloat16_atomics(cells, x, old):
    shared, own = cuda.shared.array((1, 6), bfloat16), cuda.local.array(1, bfloat16)
    i = cuda.grid(1)
    own[0] = x[i]
    if i < 6:
        shared[0, i] = cells[0, i]
    cuda.syncthreads()
    update(shared, cuda.shfl_sync(ALL, own[0], cuda.laneid), old[i])
    cuda.syncthreads()
    if i < 6:
        cells[0, i] = float32(shared[0, i])


@cubinet.export((xoroshiro128p_type[::1], types.float64[::1]))
@cuda.jit
def draws(states, out):
    out[0] = random.xoroshiro128p_uniform_float32(states, 0)
    out[1] = random.xoroshiro128p_uniform_float32(states, 1)
    out[2] = random.xoroshiro128p_normal_float32(states, 2)
    out[3] = random.xoroshiro128p_normal_float64(states, 3)


@cubinet.export("(float16[::1],)")
@cuda.jit
def prints(x):
    print("100%", ROW, x[0] > 0, x[0])


@cuda.jit(device=True)
def cube(n):
    return n**3


@vectorize(["int64(int64)"], target="cuda")  # it has Numba compile `cube` at import
def _cubes(n):
    return cube(n)


@cubinet.export("(int64[::1],)")
@cuda.jit
def shares_a_helper(x):
    x[0] = cube(x[0])


@cubinet.export("(float32[::1],)")
@cuda.jit
def bfloat16_arrays(out):
    x = cuda.local.array(2, bfloat16)
    x[0], x[1] = out[0], out[1] > 0
    out[0], out[1], out[2] = x.sum(), np.dot(x, x), x[0].real + x[0].imag + x[1].conjugate()
