"""One kernel for each thing that Numba's JIT can do. Each fills `out` from `x`, of 64 elements."""

import math

import numpy as np
from cuda.bindings.runtime import cudaRoundMode
from numba import cuda, njit
from numba.cuda import types
from numba.cuda.random import init_xoroshiro128p_state, xoroshiro128p_type
from numba.cuda.random import xoroshiro128p_uniform_float32 as uniform

import cubinet

SIGNATURE = "(f4[::1], f4[::1])"
WEIGHTS = np.arange(64, dtype=np.float32)
TRIPLE = cuda.CUSource('extern "C" __device__ float triple(float x) { return 3 * x; }')
triple = cuda.declare_device("triple", "f4(f4)", abi="c")


@cuda.jit("f4(f4)", device=True)
def square(value):
    return value * value


@njit
def successor(value):
    return value + 1


@cuda.jit(SIGNATURE, cache=True)
def helpers(x, out):
    i = cuda.grid(1)
    out[i] = successor(square(x[i]))


@cuda.jit(SIGNATURE)
def memories(x, out):
    static = cuda.shared.array(64, np.float32)
    dynamic = cuda.shared.array(0, np.float32)
    local = cuda.local.array(2, np.float32)
    i = cuda.threadIdx.x
    static[i] = x[i]
    dynamic[i] = cuda.const.array_like(WEIGHTS)[i]
    cuda.syncthreads()
    local[i % 2] = static[63 - i] + dynamic[63 - i]
    out[i] = local[i % 2]


@cuda.jit(SIGNATURE)
def atomics(x, out):
    value = x[cuda.grid(1)]
    cuda.atomic.add(out, 0, value)
    cuda.atomic.max(out, 1, value)
    cuda.atomic.sub(out, 2, value)


@cuda.jit(SIGNATURE)
def warps(x, out):
    i = cuda.grid(1)
    out[i] = cuda.shfl_xor_sync(0xFFFFFFFF, x[i], 1) + cuda.popc(cuda.ballot_sync(-1, i % 2 == 0))


@cuda.jit(SIGNATURE)
def prints(x, out):
    if cuda.grid(1) == 0:
        print("first", x[0])


@cuda.jit(SIGNATURE)
def draws(x, out):
    states = cuda.local.array(1, xoroshiro128p_type)
    i = cuda.grid(1)
    init_xoroshiro128p_state(states, 0, i)
    out[i] = uniform(states, 0)


@cuda.jit(SIGNATURE)
def halves(x, out):
    i = cuda.grid(1)
    out[i] = cuda.fp16.hmul(types.float16(x[i]), types.float16(x[i]))


@cuda.jit(SIGNATURE)
def reshapes(x, out):
    i = cuda.grid(1)
    out[i] = x.reshape(8, 8)[i % 8, i // 8]


@cuda.jit(SIGNATURE)
def grid_sync(x, out):
    i = cuda.grid(1)
    out[i] = x[i]
    cuda.cg.this_grid().sync()
    value = out[63 - i]
    cuda.cg.this_grid().sync()
    out[i] = value


@cubinet.export(cpu=False)
@cuda.jit(SIGNATURE, link=[TRIPLE])
def links(x, out):
    i = cuda.grid(1)
    out[i] = triple(x[i])


@cuda.jit(SIGNATURE)
def names_an_enum(x, out):
    i = cuda.grid(1)
    out[i] = x[i] + cudaRoundMode.cudaRoundPosInf.value


@cuda.jit(SIGNATURE, fastmath=True)
def fast(x, out):
    i = cuda.grid(1)
    out[i] = math.tanh(x[i]) / (x[i] + np.float32(1))


@cubinet.export(optimize=False)  # so that it spills on every architecture
@cuda.jit(SIGNATURE, max_registers=24, lto=False)
def few_registers(x, out):
    i = cuda.grid(1)
    sums = cuda.local.array(32, np.float32)
    for k in range(32):
        sums[k] = x[k]
    for step in range(x.size):
        for k in range(32):
            sums[k] = max(sums[k], sums[31 - k] - x[step])
    for k in range(32):
        out[i] += sums[k]


@cuda.jit(SIGNATURE, launch_bounds=(128, 2), lineinfo=True, shared_memory_carveout="MaxL1")
def bounded(x, out):
    i = cuda.grid(1)
    out[i] = square(x[i])


@cuda.jit(device=True, debug=True, opt=False)
def checked(value):
    if value < 0:
        raise ValueError("negative")
    return value


@cuda.jit(SIGNATURE, debug=True, opt=False)
def raises(x, out):
    i = cuda.grid(1)
    if i >= x.size:
        raise IndexError("past the end")
    out[i] = checked(x[i])
