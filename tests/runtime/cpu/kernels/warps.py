from numba import cuda


@cuda.jit(["(i4[::1], u4, i4, i4[:, ::1])", "(f8[::1], u4, i4, f8[:, ::1])"])
def shuffles(values, mask, operand, out):
    i = cuda.threadIdx.x
    if mask >> cuda.laneid & 1:
        out[0, i] = cuda.shfl_sync(mask, values[i], operand)
        out[1, i] = cuda.shfl_up_sync(mask, values[i], operand)
        out[2, i] = cuda.shfl_down_sync(mask, values[i], operand)
        out[3, i] = cuda.shfl_xor_sync(mask, values[i], operand)


@cuda.jit("(i8[::1], u4[::1], u4[:, ::1])")
def votes_and_matches(values, masks, out):
    i = cuda.threadIdx.x
    mask, value = masks[i], values[i]
    if mask == 0:
        return
    out[0, i] = cuda.all_sync(mask, value != 0)
    out[1, i] = cuda.any_sync(mask, value != 0)
    out[2, i] = cuda.eq_sync(mask, value != 0)
    out[3, i] = cuda.ballot_sync(mask, value != 0)
    out[4, i] = cuda.match_any_sync(mask, value)
    out[5, i], out[6, i] = cuda.match_all_sync(mask, value)


@cuda.jit("(i8[::1],)")
def sum_of_warp(data):
    i = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x
    total = data[i]
    for distance in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, distance)
    if cuda.laneid == 0:
        data[i] = total


@cuda.jit("(i8[::1],)")
def meet_from_two_branches(data):
    i = cuda.threadIdx.x
    if i % 2:
        data[i] = cuda.shfl_xor_sync(0xFFFFFFFF, data[i] * 10, 1)
    else:
        data[i] = cuda.shfl_xor_sync(0xFFFFFFFF, data[i], 1) + 1


@cuda.jit("(i8[::1],)")
def rotate_through_memory(data):
    i = cuda.threadIdx.x
    half = 0xFFFF << (i & 16)
    for _ in range(1 + i // 16):
        value = data[i & ~15 | (i + 1) & 15]
        cuda.syncwarp(half)
        data[i] = value
        cuda.syncwarp(half)


@cuda.jit("(i4[::1], u4[:, ::1])")
def active_lanes(rounds, out):
    i = cuda.threadIdx.x
    out[0, i] = cuda.activemask()
    for k in range(rounds[i]):
        out[1 + 2 * k, i] = cuda.activemask()
        if (i + k) % 2:
            out[2 + 2 * k, i] = cuda.activemask()
    out[-1, i] = cuda.activemask()
