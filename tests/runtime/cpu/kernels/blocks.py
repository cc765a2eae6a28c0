import math

import numpy as np
from numba import cuda, float32, float64, int32, int64
from numba.cuda.random import (
    xoroshiro128p_next,
    xoroshiro128p_normal_float64,
    xoroshiro128p_type,
    xoroshiro128p_uniform_float32,
)

PRIMES = np.array([[2, 3, 5], [7, 11, 13]], np.int32)


@cuda.jit(device=True)
def write_position(out):
    x, y, z = cuda.grid(3)
    row = out[z, y, x]
    for i, value in enumerate((cuda.threadIdx.x, cuda.threadIdx.y, cuda.threadIdx.z)):
        row[i] += value
    for i, value in enumerate((cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z)):
        row[3 + i] += value
    row[6], row[7], row[8] = cuda.gridsize(3)
    row[9] += cuda.laneid
    row[10] += cuda.lanemask_lt()


@cuda.jit("(i8[:, :, :, ::1],)")
def positions(out):
    write_position(out)


@cuda.jit("(i8[:, :, :, ::1],)")
def positions_after_barrier(out):
    cuda.syncthreads()
    write_position(out)


@cuda.jit(device=True)
def exchange(value):
    slots = cuda.shared.array(1024, float64)
    slots[cuda.threadIdx.x] = value
    cuda.syncthreads()
    value = slots[cuda.blockDim.x - 1 - cuda.threadIdx.x]
    cuda.syncthreads()
    return value


@cuda.jit("(f8[::1], i8)")
def reverse(data, times):
    value = data[cuda.grid(1)]
    for _ in range(times):
        value = exchange(value) + 1
    data[cuda.grid(1)] = value


@cuda.jit("(i8[:, ::1],)")
def both_kinds_of_shared(out):
    odd = cuda.shared.array(3, np.int8)
    reals = cuda.shared.array(0, float32)
    same_bytes = cuda.shared.array(0, int32)
    i = cuda.threadIdx.x
    reals[i] = i + cuda.blockIdx.x
    if i < 3:
        odd[i] = -1 - i
    cuda.syncthreads()
    row = out[cuda.grid(1)]
    row[0], row[1], row[2] = same_bytes[(i + 1) % reals.size], odd[i % 3], reals.size


@cuda.jit("(i8[::1],)")
def local_and_constant(out):
    own = cuda.local.array((2, 3), int64)
    primes = cuda.const.array_like(PRIMES)
    i = cuda.grid(1)
    for row in range(2):
        for column in range(3):
            own[row, column] = primes[row, column] * i
    cuda.syncthreads()
    out[i] = own[i % 2, i % 3]


@cuda.jit("(i4[::1], i4[:, ::1], i8)")
def barrier_reductions(flags, out, staying):
    i = cuda.grid(1)
    if cuda.threadIdx.x >= staying:
        return
    out[i, 0] = cuda.syncthreads_count(flags[i])
    out[i, 1] = cuda.syncthreads_and(flags[i])
    out[i, 2] = cuda.syncthreads_or(flags[i])


@cuda.jit("(i4[::1], i8[::1], u4[::1], u8[::1], f4[::1], f8[::1], i4[::1])")
def atomics(i4, i8, u4, u8, f4, f8, tickets):
    i = cuda.grid(1)
    tickets[i] = cuda.atomic.add(i4, 0, 1)
    cuda.atomic.max(i4, 1, i - 100)
    cuda.atomic.min(i4, 2, i - 100)
    cuda.atomic.sub(i8, 0, i)
    cuda.atomic.or_(i8, 1, 1 << i % 40)
    cuda.atomic.xor(i8, 2, i * i)
    cuda.atomic.and_(i8, 3, ~(1 << i % 40))
    cuda.atomic.inc(u4, 0, 999)
    cuda.atomic.dec(u4, 1, 999)
    cuda.atomic.inc(u8, 0, 999)
    cuda.atomic.dec(u8, 1, 999)
    cuda.atomic.add(u8, 3, cuda.atomic.exch(u8, 2, i))
    cuda.atomic.add(f4, 0, 0.5)
    cuda.atomic.max(f4, 1, i if i % 2 else np.nan)
    cuda.atomic.add(f8, 0, i)
    cuda.atomic.sub(f8, 1, i)
    cuda.atomic.nanmin(f8, 2, i + 3)


@cuda.jit("(i4[::1], i8[::1])")
def under_lock(lock, total):
    while cuda.atomic.cas(lock, 0, 0, 1) != 0:
        pass
    cuda.threadfence()
    total[0] = cuda.ldcv(total, 0) + 1
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)


@cuda.jit("(i4[::1],)")
def wait_for_later_warp(out):
    flag = cuda.shared.array(1, int32)
    flag[0] = 0
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        while cuda.atomic.add(flag, 0, 0) == 0:
            pass
        out[0] = cuda.atomic.add(flag, 0, 0)
    elif cuda.threadIdx.x == 40:
        cuda.threadfence_block()
        cuda.atomic.exch(flag, 0, 7)


@cuda.jit("(i4[::1],)")
def wait_for_earlier_block(chain):
    i = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        while cuda.atomic.add(chain, i, 0) == 0:
            cuda.nanosleep(10)
        cuda.threadfence_system()
        cuda.atomic.exch(chain, i + 1, cuda.atomic.add(chain, i, 0) + 1)


@cuda.jit("(i4[::1],)")
def wait_for_last_thread(flags):
    if cuda.grid(1) == 0:
        while cuda.atomic.add(flags, 0, 0) == 0:
            pass
        flags[1] = 1
    elif cuda.grid(1) == cuda.gridsize(1) - 1:
        cuda.atomic.exch(flags, 0, 1)


@cuda.jit("(i4[::1],)")
def wait_as_a_warp(flags):
    if cuda.threadIdx.x < 32:
        while flags[0] == 0:
            cuda.syncwarp()
        flags[1] = 1
    else:
        flags[0] = 1


@cuda.jit("(i4[::1],)")
def wait_as_a_block(flags):
    arrived = cuda.shared.array(1, int32)
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(flags, 0, 1)
    while True:
        if cuda.threadIdx.x == 0:
            arrived[0] = cuda.atomic.add(flags, 0, 0)
        cuda.syncthreads()
        if arrived[0] == cuda.gridDim.x:
            break
        cuda.syncthreads()
    flags[1] = 1


@cuda.jit("(i8[::1], i8)")
def long_tally(total, rounds):
    counts = cuda.shared.array(6000, int64)
    counts[0] = 0
    cuda.syncthreads()
    for _ in range(rounds):
        cuda.atomic.add(counts, 0, 1)
    cuda.atomic.add(total, 0, counts[0])


@cuda.jit("(i8[::1], i8)")
def large_local_on_the_stack(out, count):
    own = cuda.local.array(60_000, int64)
    for k in range(count):
        own[k] = k * cuda.threadIdx.x
    out[cuda.threadIdx.x] = own[count - 1 - cuda.threadIdx.x]


@cuda.jit("(i8[::1], i8)")
def large_local(out, count):
    own = cuda.local.array(60_000, int64)
    for k in range(count):
        own[k] = k * cuda.threadIdx.x
    cuda.syncthreads()
    out[cuda.threadIdx.x] = own[count - 1 - cuda.threadIdx.x]


@cuda.jit(device=True)
def wait_for_count(counter, count):
    while cuda.atomic.add(counter, 0, 0) < count:
        pass


@cuda.jit("(i4[::1], i8[::1], i8[::1])")
def own_grid_barrier(arrived, data, out):
    data[cuda.grid(1)] = cuda.blockIdx.x
    cuda.threadfence()
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(arrived, 0, 1)
        wait_for_count(arrived, cuda.gridDim.x)
    cuda.syncthreads()
    out[cuda.grid(1)] = cuda.ldcv(data, data.size - 1 - cuda.grid(1))


@cuda.jit("(i8[:, ::1],)")
def rotate_across_grid(rows):
    kept = cuda.shared.array(1, int64)
    kept[0] = cuda.blockIdx.x
    grid, i = cuda.cg.this_grid(), cuda.grid(1)
    for row in range(1, rows.shape[0]):
        grid.sync()
        rows[row, i] = rows[row - 1, (i + 70) % rows.shape[1]] + kept[0]


@cuda.jit((xoroshiro128p_type[::1], int64[::1], float32[::1], float64[::1]))
def draw(states, bits, uniform, normal):
    i = cuda.grid(1)
    bits[i] = xoroshiro128p_next(states, i)
    uniform[i] = xoroshiro128p_uniform_float32(states, i)
    normal[i] = xoroshiro128p_normal_float64(states, i)


@cuda.jit("(i8[::1], i8[:, ::1])")
def reshaped(data, out):
    out[cuda.threadIdx.y, cuda.threadIdx.x] = data.reshape(-1, 4)[
        cuda.threadIdx.x, cuda.threadIdx.y
    ]


@cuda.jit("i8(i8)", device=True)
def descend(depth):
    return cuda.threadIdx.x if depth == 0 else descend(depth - 1) + descend(depth // 2)


@cuda.jit("(i8[::1], i8)")
def recursive(out, depth):
    cuda.syncthreads()
    out[cuda.threadIdx.x] = descend(depth)


@cuda.jit("(float16[::1], i8)")
def flip_half(data, times):
    value = data[0]
    for _ in range(times):
        value = data[1] - value
    data[0] = value


@cuda.jit("(f4[::1], f4[::1])", fastmath=True)
def cached_fast_tanh(data, out):
    i = cuda.grid(1)
    cuda.stcg(out, i, math.tanh(cuda.ldca(data, i)) / data[i])
