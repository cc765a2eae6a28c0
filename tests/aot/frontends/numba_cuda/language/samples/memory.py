import numpy as np
from numba import cuda, njit
from numba.cuda.np.numpy_support import carray, farray

import cubinet

PACKED = np.dtype([("tag", "u1"), ("sum", "f8"), ("pair", "i4", (2,)), ("z", "c8")])
INNER = np.dtype([("a", "f8"), ("b", "i2", (3,))], align=True)
NESTED = np.dtype([("tag", "u1"), ("inner", INNER)])


@njit
def last_row(matrix):
    return matrix[-1]


@njit
def through_closure(pair):
    def twice(value):
        return 2 * value

    row = last_row(pair[0])
    row[0] = twice(21)


@cubinet.export("(CPointer(f8), f8[:, ::1], f8[::1])")
@cuda.jit
def stores(pointer, matrix, logs):
    carray(pointer, 2)[cuda.threadIdx.x] = 1
    farray(pointer, (2, 2))[cuda.threadIdx.x, 1] = 2
    through_closure((matrix, logs))
    first = carray(pointer, 6)[4:]
    first += 3
    np.log(logs[:1], logs[1:])


@cubinet.export("(i8[::1],)", optimize=False)
@cuda.jit
def two_names_for_dynamic_memory(out):
    first, second = cuda.shared.array(0, np.int64), other_name()
    first[0] = 1
    second[0] = 2
    out[0] = first[0]


@cuda.jit(device=True)
def other_name():
    return cuda.shared.array(0, np.int64)


@cuda.jit(device=True)
def anyone(busy):
    return cuda.syncthreads_count(1 if busy else 0) > 0


@cubinet.export("(i8[::1], i8[::1])")
@cuda.jit
def barriers_in_loop_tests(work, rounds):
    t = cuda.threadIdx.x
    left, count = work[t], 0
    while count < 100 and anyone(left > 0):
        count += 1
        if left <= 0:
            continue
        if left % 2:
            left -= 1
            continue
        left -= 2
        work[t] = left
    while cuda.any_sync(0xFFFFFFFF, left < t % 3):
        count += 100
        if left >= t % 3:
            continue
        left += 1
    rounds[t] = count


@cubinet.export("(PACKED[::1], NESTED[::1], f8[::1])")
@cuda.jit
def packed(items, nested, out):
    i = cuda.grid(1)
    item = items[i]
    item.sum += item.tag
    item.pair[1] += item.pair[0]
    item.z *= 2
    items.pair[i, 0] = 7
    nested[i].inner.a += nested[i].inner.b[2]
    nested[i].inner.b = out[3:0:-1]
    cuda.syncthreads()
    out[i] = items.pair[i, 1]


@cubinet.export("(f8[::1],)")
@cuda.jit
def records_on_chip(out):
    odd = cuda.shared.array(3, np.uint8)
    shared, local = cuda.shared.array(2, INNER), cuda.local.array(2, INNER)
    i = int(out[0])
    odd[i] = 1
    shared[i].a, local[i].a = 2, 3
    cuda.syncthreads()
    out[1] = odd[1] + shared[1].a + local[1].a


@cuda.jit(device=True)
def pick(table, scratch):
    scratch[0] = 1
    return table[int(scratch[0]) :]


@cuda.jit(device=True)
def tail(table):
    return pick(table, cuda.local.array(1, np.float64))


@cubinet.export("(f8[::1],)")
@cuda.jit
def returned_views(out):
    tail(out)[0] = 5
    old, new = cuda.local.array(1, np.float64), cuda.local.array(1, np.float64)
    new[0] = 0
    for _ in range(3):
        step = cuda.local.array(1, np.float64)
        step[0] = 2
        old, new = new, old
        new[0] = old[0] + step[0]
    out[0] = new[0]
