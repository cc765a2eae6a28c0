"""The kernels of test_warnings.py. A comment names the warning that its line must get."""

import numpy as np
from numba import cuda, float32, int64, njit, uint32, uint64

ALL = 0xFFFFFFFF
GOLDEN = 0x9E3779B97F4A7C15
WEIGHTS = (3, 5, 7)


@njit
def largest_or_none(x):
    if len(x):
        return x[0]  # merged
    return -1  # merged


@cuda.jit("(u8[::1], i8[::1], u1[::1], f8[::1])")
def careless_with_unsigned(x, p, small, real):
    x[1] = x[0] % 7  # signed
    seed = x[0] * 31  # signed
    x[2] = seed >> 33
    real[0] = (p[0] * GOLDEN) / 2.0**64  # signed
    x[3] = x[0] == p[0]  # compared
    x[3] = x[0] in (p[0], p[1])  # compared
    x[3] = p[0] not in (x[0], x[1])  # compared
    x[3] = x[0] in (1, 2**62 + 1)  # compared
    x[4] = max(x[0], 1)  # merged
    state = uint64(5381)  # merged
    for k in range(4):
        state = state * 33 + small[k]  # merged
    x[5] = state
    x[6] = largest_or_none(x)
    p[1] = abs(int(small[0]) - int(small[1]))  # difference
    x[7] = cuda.brev(p[0])  # reversed
    x[7] = np.mod(x[0], 1000)  # merged
    x[7] = x[0] ** 2 // 3  # signed
    x[8] = x[0] // 3  # cubinet: ignore[unsigned]
    x[9] = x[0] // 5  # cubinet: ignore[mask] # signed


@cuda.jit("(u8[::1], u4[::1], u1[::1], u8)")
def careful_with_unsigned(x, words, small, n):
    i = cuda.grid(1)
    if i < n - 1 and x[i] > 5 and x[i] != 0:
        x[i] = x[i] * 31 + 7
        x[0] = x[1] % uint64(7) + (x[2] >> 3)
        words[0] = (x[0] & 0xFF) // 3 + (x[0] * 3 >> 8 & 0xFF) + (x[0] >> 40) % 10
        words[1] = (words[0] + words[1]) // 2 + (small[0] * small[1] + 1) % 7
        words[2] = int64(small[0]) - int64(small[1]) < 0
        words[uint64(i) + 1] = (uint64(i) + 1) // 2 + (cuda.brev(i) >> 24)
        x[3] = uint64(x[0] + 1) >> 7
        words[3] = x[0] in (1, 2) or x[0] in WEIGHTS or x[0] in (x[1], n) or x[0] in (i, 0)
        words[4] = x[0] in [1, 2, 3]
    total = 0.0
    for k in range(n):
        total = x[k] if k % 2 else total
    x[4] = total


@cuda.jit(device=True)
def vote(truth):
    return cuda.ballot_sync(ALL, truth)


@cuda.jit(device=True)
def count_from(lane, mask):
    return cuda.popc(mask >> lane)


@cuda.jit("(i8[::1], u4[::1])")
def masks(out, words):
    lane = cuda.laneid
    voters = cuda.ballot_sync(ALL, out[lane] > 0)
    out[0] = cuda.popc(voters >> lane)  # mask
    out[1] = voters == ALL  # mask
    out[2] = voters > 0  # mask
    out[3] = cuda.popc(~cuda.match_any_sync(ALL, lane // 2))  # mask
    out[3] = cuda.popc(voters & ALL << lane)  # mask
    out[3] = count_from(lane, voters)  # mask
    out[3] = vote(lane > 3) == ALL  # mask
    out[3] = count_from(lane, uint32(voters)) + cuda.popc(vote(lane > 3))
    left = voters
    while left:  # mask
        left &= left - 1
    out[4] = cuda.popc(voters) + cuda.ffs(voters) + (voters >> lane & 1) + (voters != 0)
    out[5] = cuda.popc(voters & (1 << lane) - 1) + cuda.popc(uint32(voters) >> lane)
    out[6] = cuda.shfl_sync(voters, lane, 0) + voters.bit_count()
    words[0] = voters


@cuda.jit(device=True)
def clear(row, stride):
    for k in range(0, len(row), stride):
        row[k] = 0


@cuda.jit("(i8[:, ::1], i8, c16[::1])")
def raises(table, step, z):
    for k in range(0, 9, step):  # range
        table[0, k] = 1
    table[1, 0] = WEIGHTS[table[0, 0]]  # tuple
    first, second = table[2]  # unpack
    if step > 0:
        clear(table[3], step)
    clear(table[4], cuda.blockDim.x * 2)
    if len(z):
        clear(table[4], len(z) * 256)
    for k in range(cuda.grid(1), 3, cuda.gridsize(1)):
        table[5, k] = WEIGHTS[k] + first**second + table[6, ::2][k]
    z[0] = z[1] / z[2] + z[3] ** z[4] + np.float64(first) ** second


@cuda.jit("(float16[::1], f8)")
def widens(x, eps):
    x[0] = float32(x[0]) / (float32(x[1]) + eps)  # float64


@cuda.jit("(float16[::1], f8)")
def knows_better(x, eps):  # cubinet: ignore[float64, raise]
    assert eps > 0
    x[0] = x[1] + eps
