"""Kernels for `cubinet run --check`. Run as a program, it prints what each case has led to.

A case is a function that launches something. In a kernel, `# <name>` marks the line that the case
of that name must be stopped at. A case with no such line must not be stopped at all.
"""

import json
import sys
import traceback

import numpy as np
from numba import cuda, float32, int32, int64, uint8

FULL = 0xFFFFFFFF
TABLE = np.arange(5, dtype=np.int32)
CASES = {}


def case(kind):
    """`kind` is that of the finding, or None."""

    def add(function):
        CASES[function.__name__] = function, kind
        return function

    return add


def launches(kernel, grid, block, arguments, shared=0, **cases):
    """One case for each keyword: the kernel's first argument, and the finding."""
    for name, (mode, kind) in cases.items():
        CASES[name] = (lambda m=mode: kernel[grid, block, 0, shared](m, *arguments())), kind


def ints(*sizes):
    return lambda: [np.zeros(size, np.int64) for size in sizes]


@cuda.jit(device=True)
def put(row, i):
    row[i] = 1  # <in_a_view>


@cuda.jit(device=True, inline="always")
def inlined(row, i):
    return row[i]  # <inlined>


@cuda.jit
def indexing(mode, a, out):
    tile = cuda.shared.array((2, 3), int64)
    own = cuda.local.array(2, int64)
    dynamic = cuda.shared.array(0, int32)
    n = a.shape[1]
    if mode == 0:
        a[-1, -n] = a[0, -1] + len(a[1, n:]) + TABLE[-5] + cuda.atomic.add(out, -1, 1)
        dynamic[3] = 1
    elif mode == 1:
        a[0, n] = 1  # <own_axis>
    elif mode == 2:
        out[0] = a[1, -n - 1]  # <below>
    elif mode == 3:
        put(a[0, 1:], n - 1)
    elif mode == 4:
        tile[0, n - 1] = 1  # <shared_axis>
    elif mode == 5:
        own[n - 2] = 1  # <local_axis>
    elif mode == 6:
        out[0] = TABLE[n + 1]  # <constant>
    elif mode == 7:
        cuda.atomic.add(a, (0, n), 1)  # <atomic_axis>
    elif mode == 8:
        dynamic[n] = 1  # <dynamic>
    elif mode == 9:
        out[0] = inlined(a[0], n)
    elif mode == 10:
        out[0] = a.flat[a.size]  # <flat>
    elif mode == 11:
        out[0] = len(a[n, :])  # <row>
    elif mode == 12:
        a[0].view(uint8)[1:9].view(int64)[0] = 1  # <misaligned>
    elif mode == 13:
        assert n < 4, "too wide"  # <assertion>
    elif mode == 14:
        own[0] = 1
        out[0] = own[0] + own[1]  # <unwritten_local>
    elif mode == 15:
        out[0] = tile[1, 2]  # <unwritten_shared>
    elif mode == 16:
        out[0] = (1, 2, 3)[n]  # <tuple_index>


launches(
    indexing, 1, 1, ints((3, 4), 1), 16,
    negative=(0, None), own_axis=(1, "bounds"), below=(2, "bounds"), in_a_view=(3, "bounds"),
    shared_axis=(4, "bounds"), local_axis=(5, "bounds"), constant=(6, "bounds"),
    atomic_axis=(7, "bounds"), dynamic=(8, "bounds"), inlined=(9, "bounds"), flat=(10, "bounds"),
    row=(11, "bounds"), misaligned=(12, "misaligned"), assertion=(13, "raise"),
    unwritten_local=(14, "unwritten"), unwritten_shared=(15, "unwritten"),
    tuple_index=(16, "raise"),
)  # fmt: skip


@cuda.jit
def exchange(mode, distance, out):
    """Each thread reads what the thread at `distance` has written."""
    s = cuda.shared.array(64, int64)
    t = cuda.threadIdx.x
    s[t] = t
    if mode == 1:
        cuda.syncwarp()
    elif mode == 2:
        cuda.syncwarp(0xFFFF if t % 32 < 16 else 0xFFFF0000)
    elif mode == 3:
        cuda.syncthreads()
    elif mode == 4:
        cuda.shfl_sync(FULL, t, 0)
    elif mode == 5:
        cuda.threadfence_block()
    out[cuda.grid(1)] = s[t ^ distance]  # <unsynced> <other_warp> <other_half> <shuffled> <fenced>


for name, mode, distance, kind in [
    ("unsynced", 0, 1, "race"), ("same_warp", 1, 31, None), ("other_warp", 1, 32, "race"),
    ("same_half", 2, 15, None), ("other_half", 2, 16, "race"), ("whole_block", 3, 63, None),
    ("shuffled", 4, 1, "race"), ("fenced", 5, 1, "race"),
]:  # fmt: skip
    launches(exchange, 3, 64, lambda d=distance: (d, np.zeros(192, int)), **{name: (mode, kind)})


@cuda.jit
def sharing(mode, a, out):
    i, last = cuda.grid(1), cuda.gridsize(1) - 1
    s = cuda.shared.array(1, int64)
    if mode == 0:
        for _ in range(2):
            a[0] = s[0] = 7
            out[i] = a[0] + s[0]
    elif mode == 1:
        a[0] = cuda.blockIdx.x  # <between_blocks>
    elif mode == 2:
        out[i] = a[0]
        cuda.syncthreads()
        if i == last:
            a[0] = 1  # <last_writes>
    elif mode == 3:
        cuda.atomic.add(a, 0, 1)
        if i == last:
            out[0] = a[0]  # <after_atomics>
    elif mode == 4:
        if cuda.atomic.add(a, 0, 1) == last:
            a[0] = 0
    elif mode == 5:
        a[0] = i  # cubinet: ignore[race]
    elif mode == 6:
        a[0] = i  # cubinet: ignore  # <bare_comment>
    elif mode == 7:
        a.view(uint8)[i] = i
    elif mode == 8:
        if i == 0:
            a[1] = 1
        elif i == last:
            out[0] = a.view(uint8)[9]  # <narrower>
    elif mode == 9:
        if i == 0:
            a[0] = a[0] + 1
        elif i == last:
            a[0] = 1  # <same_after_read>
    elif mode == 10:
        if i == 0:
            out[0] = a[0]
        cuda.syncthreads()
        cuda.atomic.add(a, 0, 1)  # <read_then_atomics>
    elif mode == 11:
        out[i] = out[0]
    elif mode == 13 or mode == 14:
        if i < 32:
            out[i] = a[0]
            cuda.syncwarp()
            out[i] += a[0] if i == 5 else 0  # <read_after_syncwarp>
            if mode == 14:
                cuda.syncwarp()
            if i == 31:
                a[0] = 1
    elif mode == 12:
        out[i] = i
        cuda.syncthreads()
        out[i] = out[i ^ 1]  # <swapped>


launches(
    sharing, 2, 64, ints(16, 128),
    same_value=(0, None), between_blocks=(1, "race"), last_writes=(2, "race"),
    after_atomics=(3, "race"), ticket=(4, None), excused_line=(5, None), bare_comment=(6, "race"),
    own_bytes=(7, None), narrower=(8, "race"), same_after_read=(9, "race"),
    read_then_atomics=(10, "race"), onto_itself=(11, None), swapped=(12, "race"),
    read_after_syncwarp=(13, "race"), read_between_syncwarps=(14, None),
)  # fmt: skip


@cuda.jit(device=True)
def scribble(a):
    a[0] = cuda.grid(1)  # <not_excused>


@cuda.jit
def excused(a):  # cubinet: ignore[race]
    scribble(a)


@cuda.jit
def strict(a):
    scribble(a)


@case(None)
def excused_kernel():
    excused[1, 2](np.zeros(1))


@case("race")
def not_excused():
    strict[1, 2](np.zeros(1))


@cuda.jit
def copy(x, y):
    i = cuda.grid(1)
    if i < len(y):
        y[i] = x[i]  # <aliased> <fresh> <half_written> <copied> <strided_host_write>


def vector(size=8):
    return cuda.device_array(size, np.float32)


@case("race")
def aliased():
    a = cuda.to_device(np.arange(9, dtype=np.float32))
    copy[1, 8](a[1:], a[:-1])


@case(None)
def in_place():
    a = cuda.to_device(np.arange(8, dtype=np.float32))
    copy[1, 8](a, a)


@case("unwritten")
def fresh():
    copy[1, 8](vector(), vector())


@case("unwritten")
def half_written():
    a = vector()
    copy[1, 8](cuda.to_device(np.zeros(4, np.float32)), a[:4])
    copy[1, 8](a[:4], vector(4))
    copy[1, 8](a, vector())


@case("unwritten")
def copied():
    a, b = vector(), vector()
    a[:7] = 0
    b.copy_to_device(a)
    copy[1, 8](b[:7], vector(7))
    copy[1, 8](b, vector())


@case("unwritten")
def strided_host_write():
    a = vector()
    a[::2] = 0
    copy[1, 8](a[:1], vector(1))
    copy[1, 8](a, vector())


@case(None)
def written_by_the_host():
    a, b, c = vector(), vector(), vector()
    a[::2] = a[1::2] = 0
    b.copy_to_device(np.zeros(8, np.float32))
    np.from_dlpack(c)[:] = 0
    for each in a, b, c:
        copy[1, 8](each, vector())


@cuda.jit
def locking(mode, lock, total):
    while cuda.atomic.cas(lock, 0, 0, 1):
        pass
    if mode == 3:
        cuda.threadfence_block()
    elif mode != 1:
        cuda.threadfence()
    total[0] += 1  # <no_acquire> <no_release> <block_fences>
    if mode == 3:
        cuda.threadfence_block()
    elif mode != 2:
        cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)


launches(
    locking, 5, 40, ints(1, 1),
    lock=(0, None), no_acquire=(1, "race"), no_release=(2, "race"), block_fences=(3, "race"),
)  # fmt: skip
launches(locking, 1, 40, ints(1, 1), lock_in_a_block=(3, None))


@cuda.jit
def last_block(mode, parts, count):
    is_last = cuda.shared.array(1, int64)
    t = cuda.threadIdx.x
    parts[cuda.grid(1)] = t + 1
    if mode == 1:
        cuda.threadfence()
    if mode != 3:
        cuda.syncthreads()
    if t == 0:
        if mode == 0 or mode == 3:
            cuda.threadfence()
        is_last[0] = cuda.atomic.add(count, 0, 1) == cuda.gridDim.x - 1
    cuda.syncthreads()
    if is_last[0]:
        total = 0
        for i in range(t, len(parts), cuda.blockDim.x):
            total += parts[i]  # <no_fence> <no_barrier>
        cuda.atomic.add(count, 1, total)
        if t == 0:
            count[0] = 0


launches(
    last_block, 5000, 4, ints(20000, 2),
    one_fences=(0, None), all_fence=(1, None), no_fence=(2, "race"), no_barrier=(3, "race"),
)  # fmt: skip


@cuda.jit
def chained(mode, flags, sums):
    """Each block waits for the next, which has not started yet."""
    b = cuda.blockIdx.x
    if b + 1 < cuda.gridDim.x:
        while (cuda.ldcv(flags, b + 1) if mode else cuda.atomic.add(flags, b + 1, 0)) == 0:
            pass
        cuda.threadfence()
        sums[b] = sums[b + 1] + 1
    cuda.threadfence()
    cuda.atomic.exch(flags, b, 1)


launches(chained, 6, 1, ints(6, 6), polled=(0, None), polled_with_a_hint=(1, None))


@cuda.jit(device=True)
def is_set(flag):
    return flag[0] != 0  # <spin_in_a_call>


@cuda.jit
def spinning(mode, flag, out):
    """The first thread waits for the last, with plain loads."""
    i = cuda.grid(1)
    if i == cuda.gridsize(1) - 1:
        if mode == 3:
            cuda.syncthreads()
        flag[0] = mode != 4
    elif i == 0 and mode in (0, 3):
        rounds = 0
        while flag[0] == 0:  # <spin> <spin_in_a_warp> <behind_a_barrier>
            rounds += 1
        out[0] = rounds
    elif i == 0 and mode == 1:
        done = False
        while not done:
            if is_set(flag):
                done = True
    elif i == 0:
        while True:
            if flag[0]:  # cubinet: ignore[race]  # <never_set>
                break
            cuda.nanosleep(100)
    elif i == 1 and mode == 5:
        while out[0] < 100_000:  # which ends by itself
            out[0] += 1
        rounds, done = 0, False
        while not done:
            rounds += 1
            if rounds > 200_000:
                done = True


launches(
    spinning, 3, 8, ints(1, 1), spin=(0, "race"), spin_in_a_call=(1, "race"), excused_spin=(2, None)
)
launches(spinning, 1, 8, ints(1, 1), spin_in_a_warp=(0, "race"), behind_a_barrier=(3, "hang"))
launches(spinning, 300, 2, ints(1, 1), never_set=(4, "hang"), long_loops=(5, None))


@cuda.jit
def crowded(mode, a, count):
    """All threads use `a[0]`. The one that then resets it may not have waited for thread 1."""
    i, last = cuda.grid(1), cuda.gridsize(1) - 1
    late = i == 1 and mode % 2
    if late:
        cuda.atomic.add(count, 0, 1)
    if mode < 4:
        count[1 + i] = a[0]  # <late_read> <left_out_lane>
    else:
        cuda.atomic.add(a, 0, 1)  # <late_atomic>
    if mode < 2:
        if not late:
            cuda.syncwarp(0xFD if mode else 0xFF)
        if i == last:
            a[0] = 5
    elif not late:
        cuda.threadfence()
        if cuda.atomic.add(count, 0, 1) == last:
            cuda.threadfence()
            a[0] = 5


@cuda.jit
def crowded_tile(mask, out):
    s, t = cuda.shared.array(1, int64), cuda.threadIdx.x
    s[0] = 1
    cuda.syncthreads()
    out[t] = s[0]  # <lane_left_out_of_a_tile>
    if mask >> t & 1:
        cuda.syncwarp(mask)
    if t == 7:
        s[0] = 2


launches(
    crowded_tile, 2, 8, ints(8), whole_tile=(0xFF, None), lane_left_out_of_a_tile=(0xFD, "race")
)
launches(crowded, 1, 8, ints(1, 9), all_lanes=(0, None), left_out_lane=(1, "race"))
launches(
    crowded, 200, 1, ints(1, 201),
    all_read=(2, None), late_read=(3, "race"), all_add=(4, None), late_atomic=(5, "race"),
)  # fmt: skip


@cuda.jit
def whole_grid(mode, a, out):
    i, grid = cuda.grid(1), cuda.cg.this_grid()
    a[i] = i
    if mode == 0 or (mode == 2 and cuda.blockIdx.x):
        grid.sync()  # <one_block_leaves>
    if mode != 2:
        out[i] = a[-1 - i]  # <no_grid_sync>


launches(
    whole_grid, 3, 8, ints(24, 24),
    grid_sync=(0, None), no_grid_sync=(1, "race"), one_block_leaves=(2, "barrier"),
)  # fmt: skip


@cuda.jit(device=True)
def wait():
    cuda.syncthreads()  # <two_calls>


@cuda.jit(device=True)
def smaller(a, b):
    return a if a < b or a != a else b


@cuda.jit
def meeting(mode, out):
    t = cuda.threadIdx.x
    value = float32(t)
    if mode == 0 and t < 8:
        cuda.syncthreads()  # <some_wait>
    elif mode == 1:
        if t < 8:
            wait()
            out[t] = 1
        else:
            wait()
            out[t] = 2
    elif mode == 2 and t < 8:
        cuda.syncthreads()  # cubinet: ignore[barrier]
    elif mode == 3:
        out[t] = cuda.ballot_sync(0xFFFF, t > 3)  # <own_lane>
    elif mode == 4:
        if t < 8:
            cuda.syncwarp(FULL)  # <lane_never_comes>
        cuda.syncthreads()
    elif mode == 5 or mode == 6 or mode == 7:
        for distance in (16, 8, 4, 2, 1):
            other = cuda.shfl_down_sync(FULL, value, distance)  # <absent_lane>
            if mode == 5 or t + distance < cuda.blockDim.x:
                value += other
        if t == 0 or mode == 7:
            out[t] = value
    elif mode == 8 and t < 16:
        for distance in (8, 4, 2, 1):
            value = smaller(value, cuda.shfl_down_sync(0xFFFF, value, distance))
        if t == 0:
            out[0] = value
    elif mode == 10:
        out[t] = t
        if t >= 8:
            cuda.syncthreads()  # <cause_of_a_race>
        value = out[-1 - t]
    elif mode == 11 or mode == 12:
        if t % 2:
            out[t] = cuda.shfl_xor_sync(FULL, t, 1)  # <two_kinds_of_shuffle>
        elif mode == 11:
            out[t] = -cuda.shfl_xor_sync(FULL, t, 1)
        else:
            out[t] = cuda.shfl_up_sync(FULL, t, 1)
    elif mode == 9 and t < 16:
        out[cuda.shfl_xor_sync(0xFFFF, t, 16)] = 1  # <absent_index>


launches(
    meeting, 1, 24, ints(24),
    some_wait=(0, "barrier"), two_calls=(1, "barrier"), excused_exit=(2, None),
    own_lane=(3, "mask"), lane_never_comes=(4, "mask"), absent_lane=(5, "shuffle"),
    guarded=(6, None), guarded_in_all_lanes=(7, None), dropped=(8, None),
    absent_index=(9, "shuffle"), cause_of_a_race=(10, "barrier"),
    from_two_lines=(11, None), two_kinds_of_shuffle=(12, "mask"),
)  # fmt: skip


@cuda.jit
def best_lane(storing, x, out):
    """The upper lanes choose by values from absent ones, so only lane 0 has a result."""
    lane = where = cuda.threadIdx.x
    best, count = x[lane], 1
    for distance in (4, 2, 1):
        other = cuda.shfl_down_sync(0xFF, best, distance)  # <chosen_by_an_absent_lane>
        there = cuda.shfl_down_sync(0xFF, where, distance)
        if other > best or (other == best and there < where):
            best, where, count = other, there, count * 3 + lane
    if lane == storing:
        out[0] = count


launches(best_lane, 1, 8, ints(8, 1), argmax=(0, None), chosen_by_an_absent_lane=(7, "shuffle"))

PAIR = np.dtype([("flag", "u1"), ("value", "f8")], align=True)


@cuda.jit(device=True)
def depth(a, n):
    if n == 0:
        return a[1].value  # <recursive>
    return depth(a, n - 1)


@cuda.jit
def records(mode, a, b):
    i = cuda.grid(1)
    if i == 0:
        a[0].flag = 1
    elif mode == 0:
        a[0].value = 2.0
    elif mode == 1:
        b[0] = a[0]  # <whole_record>
    elif mode == 2:
        b[0].value = depth(a, 3)


@cuda.jit
def copy_records(a, b):
    b[0] = a[0]


launches(
    records, 1, 2, lambda: np.zeros((2, 1), PAIR),
    two_fields=(0, None), whole_record=(1, "race"), recursive=(2, "bounds"),
)  # fmt: skip


@case(None)
def padding():
    a, b = cuda.device_array(1, PAIR), cuda.device_array(1, PAIR)
    records[1, 2](0, a, b)
    copy_records[1, 1](a, b)
    assert b.copy_to_host()[0].tolist() == (1, 2.0)


@cuda.jit
def local_addresses(out):
    own = cuda.local.array(3, uint8, alignment=64)
    cuda.syncthreads()
    out[cuda.threadIdx.x] = own.ctypes.data % 64


@case(None)
def local_arrays_are_aligned_in_every_thread():
    out = np.ones(8, int)
    local_addresses[1, 8](out)
    assert not out.any()


@cuda.jit
def elements(mode, a, fresh, out):
    """Each first access is one that checked code notes itself, once its line has met the array."""
    i = cuda.grid(1)
    last = i == len(a) - 1
    if mode == 0:
        fresh[i] = a[i] + 1
        a[i] += fresh[i]
    elif mode == 1:
        a[i - last] += 1  # <both_add>
    elif mode == 2:
        out[i] = a[i - last]  # <read_after_write>
        a[i] = i
    elif mode == 3:
        out[i] = a[min(i + 1, len(a) - 1)]  # <write_after_read>
        a[i] = i if last else 0 * out[i]
    elif mode == 4:
        a[i - last] = 7
    elif mode == 5:
        if not last:
            fresh[i] = 1
        out[i] = fresh[i]  # <one_unwritten>


def of_type(dtype):
    return lambda: [np.ones(8, dtype), cuda.device_array(8, dtype), np.ones(8, dtype)]


for dtype in "u1", "i2", "f4", "f8", "c8", "c16":
    for mode, (name, kind) in enumerate([
        ("own_element", None), ("both_add", "race"), ("read_after_write", "race"),
        ("write_after_read", "race"), ("one_value", None), ("one_unwritten", "unwritten"),
    ]):  # fmt: skip
        name = name if dtype == "f4" else f"{name}:{dtype}"
        launches(elements, 2, 4, of_type(dtype), **{name: (mode, kind)})


@cuda.jit
def many_accesses(mode, a):
    """Too many for their checks to be inlined."""
    i = cuda.grid(1)
    a[i] += a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i]
    a[i] += a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i]
    a[i] += a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i]
    a[i] += a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i]
    a[i] += a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i] + a[i]
    a[i - mode * (i == 7)] = i  # <last_of_many>


launches(many_accesses, 2, 4, ints(8), many=(0, None), last_of_many=(1, "race"))


@cuda.jit(debug=True, opt=False)
def debugged():
    if cuda.threadIdx.x == 1:
        raise KeyError("seen")
    cuda.syncthreads()


@case("KeyError")
def raise_that_is_seen():
    debugged[1, 2]()


@case("CudaAPIError")
def too_many_threads():
    copy[2**22, 1024](vector(), vector())


@case("CudaAPIError")
def too_many_elements():
    huge = np.lib.stride_tricks.as_strided(np.zeros(1, np.float32), (2**28 + 1,), (4,))
    copy[1, 1](np.zeros(1, np.float32), huge)


def outcome(function, expected):
    try:
        function()
    except Exception as error:
        details = vars(error) if hasattr(error, "accesses") else {"trace": traceback.format_exc()}
        return {"expected": expected, "kind": type(error).__name__, "text": str(error), **details}
    return {"expected": expected, "kind": None}


if __name__ == "__main__":
    print(json.dumps({name: outcome(*CASES[name]) for name in sys.argv[1:] or CASES}))
