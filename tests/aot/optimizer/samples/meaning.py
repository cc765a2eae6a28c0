"""Kernels that a careless optimiser would break."""

import numpy as np
from numba import cuda, float32, from_dtype, int32, int64, types

POINT = np.dtype([("x", "i8"), ("y", "i8", 3)], align=True)
TABLE = np.arange(6).reshape(2, 3)


@cuda.jit(["(i4, i4, i4, i8[::1])", "(i8, i8, i8, i8[::1])"])
def walk(start, stop, step, out):
    """The count, the loop variable afterwards, and the first values."""
    count, k = 0, start
    for k in range(start, stop, step):
        if count < 6:
            out[2 + count] = k
        count += 1
    out[0], out[1] = count, k


@cuda.jit("(i8, i8[::1], i8[::1])")
def shared_iterators(step, x, out):
    far = iter(range(0, 10, step))
    for _ in range(20):
        for value in far:
            out[0] += 1 + value
    items = iter(x)
    for _, _ in zip(items, range(2)):  # noqa: B905
        pass
    for index, item in enumerate(items, -1):
        out[index] += item


@cuda.jit("(i8[:, :], i8[::1, :], i8[:, :, ::1], i8[::1])")
def layouts(a, f, cube, out):
    for i, row in enumerate(a):
        for j, item in enumerate(row):
            out[0] += item * f[i, j] * (i + 1) + cube[-1 - i][j, -1] * TABLE[i, -j]
    out[1], out[2] = a.strides
    out[3] = a[0][-1] + cube[1, ::-1, 1:][0, 0] + cube[1].flat[5]


@cuda.jit("(i8[::1], i8[::1], i8[::1])")
def accumulate(x, total, calls):
    for k in range(len(x)):
        total[0] += x[k]
        calls[0] += 1


@cuda.jit("(i8[::1], i8[::1], i8[::1], i8)")
def across_a_barrier(x, board, out, rounds):
    t = cuda.threadIdx.x
    for _ in range(rounds):
        board[t] = x[t]
        cuda.syncthreads()
        board[len(x) - 1 - t] += 1
        cuda.syncthreads()
        out[t] += board[t]
        cuda.syncthreads()


@cuda.jit("(i8[::1], i8[::1], i8[::1], i8)")
def across_a_warp(x, board, out, rounds):
    t = cuda.threadIdx.x
    for _ in range(rounds):
        board[t] = x[t]
        cuda.syncwarp()
        board[len(x) - 1 - t] += 1
        cuda.syncwarp()
        out[t] += board[t]
        cuda.syncwarp()


@cuda.jit("(i8[::1], i8[::1], i8[::1], i8[::1])")
def across_a_fence(x, parts, arrived, out):
    """The last block to arrive adds up what all of them wrote."""
    parts[cuda.blockIdx.x] = x[cuda.blockIdx.x]
    cuda.threadfence()
    if cuda.atomic.add(arrived, 0, 1) == cuda.gridDim.x - 1:
        cuda.threadfence()
        for part in parts:
            out[0] += part


@cuda.jit("(i8[::1], i8[::1])")
def through_shared_memory(x, out):
    odd, tile = cuda.shared.array(3, types.int8), cuda.shared.array(32, int64)
    t = cuda.threadIdx.x
    tile[t], odd[t % 3] = x[t], t % 3
    cuda.syncthreads()
    tile[-1 - t] += odd[-1]
    cuda.syncthreads()
    out[t] = tile[t]


@cuda.jit("(f4[::1], f4[::1])")
def ordered_sum(x, out):
    total = float32(0)
    for value in x:
        total += value
    out[0] = total


@cuda.jit("(i8, i8[::1])")
def hashes(seed, out):
    for i in range(len(out)):
        mixed = (seed + i) * 6364136223846793005
        out[i] = mixed // 7 + mixed % 5 + int32(i * 2**30)


@cuda.jit("(i8, i8[::1])")
def products(n, out):
    for i in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        out[i] = (i * n * n) // (len(out) + n) + int64(float(i * n))


@cuda.jit("(f4[::1], c8[::1])")
def pairs(flat, out):
    i = cuda.grid(1)
    out[i] += complex(flat[2 * i], flat[2 * i + 1])


@cuda.jit(
    (
        types.Tuple([int64[:], int64]),
        types.Optional(int64[:]),
        from_dtype(POINT)[::1],
    )
)
def nested(pair, extra, points):
    x, n = pair
    for k in range(n):
        points[k].y[-1] = x[-1 - k] + points[k].x
        if extra is not None:
            points[k].y[0] = extra[k]


@cuda.jit("(i8, i8[::1])")
def shifts(bits, out):
    out[((1 << bits) - 1) >> 62] = 1


@cuda.jit(device=True)
def add_pairs(pairs, out):
    for a, b in pairs:
        out[3] += a * b


@cuda.jit("(i8[::1], i8[::1])")
def in_pairs(x, out):
    """Each loop takes twice from one iterator. The `break` only ends one that has gone wrong."""
    items = iter(x)
    for a, b in zip(items, items):  # noqa: B905
        out[0] += a * b
        if b == 0:
            break
    numbers = iter(range(len(x)))
    for n, (a, (_, b)) in enumerate(zip(numbers, enumerate(numbers))):  # noqa: B905
        out[1] += a * b
        if n > len(x):
            break
    both = (iter(range(len(x))),)
    for a, b in zip(*(both + both)):  # noqa: B905
        out[2] += a * b
        if b > len(x):
            break
    numbers = iter(range(len(x)))
    add_pairs(zip(numbers, numbers), out)  # noqa: B905


@cuda.jit(device=True)
def overwrite(value):
    cuda.shared.array(0, int32)[1] = value


@cuda.jit("(i8[::1],)")
def dynamic_arrays(out):
    """Every dynamic shared array starts at the same address."""
    a, b = cuda.shared.array(0, int64), cuda.shared.array(0, int64)
    a[0] = 1
    b[0] = -1
    out[a[0]] = 7
    a[0] = 6
    overwrite(-1)
    out[0] = a[0] // 4
