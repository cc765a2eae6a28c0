"""Kernels that show in their PTX, or in their conditions, what each pass did."""

import math

from llvmlite import ir
from numba import cuda, float32, types
from numba.cuda.extending import intrinsic

import cubinet

MATRICES = "(f4[:, ::1], f4[:, ::1], f4[:, ::1])"
VECTORS = "(f4[::1], f4[::1], f4[::1])"


@cuda.jit(device=True)
def add_products(a, b, c):
    j, i = cuda.grid(2)
    for k in range(a.shape[1]):
        c[i, j] += a[i, k] * b[k, j]


@cuda.jit(MATRICES, lineinfo=True)
def product(a, b, c):
    add_products(a, b, c)


@cubinet.export(optimize=False)
@cuda.jit(MATRICES)
def left_alone(a, b, c):
    add_products(a, b, c)


@cuda.jit(MATRICES, debug=True, opt=False)
def debugged(a, b, c):
    add_products(a, b, c)


@cuda.jit(VECTORS)
def elementwise(x, y, out):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = x[i] + y[i]


@cuda.jit("(f4[:], f4[:], f4[::1])")
def iterates(x, y, out):
    total = float32(0)
    for i, (a, b) in enumerate(zip(x, y)):  # noqa: B905
        total += a * b * x[i]
    out[cuda.grid(1)] = total


@cuda.jit("(i8[::1], i8, i8, i8)")
def sizes_and_a_seed(out, width, seed, count):
    for k in range(count):
        out[cuda.grid(1) // width + k] = seed


@cuda.jit(VECTORS)
def tiles(x, y, out):
    tile = cuda.shared.array(16, float32)
    tile[cuda.threadIdx.x] = x[cuda.grid(1)]
    cuda.syncthreads()
    for k in range(16):
        out[cuda.grid(1)] += tile[k] * y[k]


@cuda.jit("(i1[::1],)")
def full_of_shared_memory(out):
    a, b = cuda.shared.array(49151, types.int8), cuda.shared.array(1, types.int8)
    a[cuda.threadIdx.x] = b[cuda.threadIdx.y] = out[0]
    cuda.syncthreads()
    out[1] = a[out[2]] + b[out[3]]


@cuda.jit(VECTORS)
def polls(flag, x, out):
    while flag[0] == 0:
        cuda.threadfence()
    for k in range(len(x)):
        out[k] = x[k]


@cuda.jit((types.CPointer(float32), float32[:, :], float32[:, :]))
def takes_a_pointer(pointer, x, out):
    for k in range(len(x)):
        pointer[k] = out[k, 0] = x[k, 0]


@cuda.jit("(f4[::1], f4[::1])")
def quads(x, out):
    i = cuda.grid(1)
    out[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3]


@intrinsic
def clock(context):
    def lower(context, builder, signature, args):
        kind = ir.FunctionType(ir.IntType(32), [])
        return builder.asm(kind, "{\n  mov.u32 $0, %clock;\n}\n", "=r", [], side_effect=True)

    return types.int32(), lower


@cuda.jit("(i4[::1], i4[::1])")
def with_assembly(x, out):
    for k in range(len(out)):
        out[k] = clock() + x[k]


@intrinsic
def named_barrier(context):
    def lower(context, builder, signature, args):
        kind = ir.FunctionType(ir.VoidType(), [])
        builder.asm(kind, "bar.sync 1, 64;", "", [], side_effect=False)

    return types.void(), lower


@cuda.jit(VECTORS)
def with_a_barrier_in_assembly(x, board, out):
    for k in range(len(x)):
        board[cuda.grid(1)] = x[k]
        named_barrier()
        out[k] = board[cuda.grid(1)]


@cuda.jit("(i8[::1], i8[::1])")
def two_dynamic_arrays(x, out):
    a, b = cuda.shared.array(0, types.int64), cuda.shared.array(0, types.int64)
    a[cuda.threadIdx.x] = 5
    b[cuda.threadIdx.x] = out[1]
    out[0] = x[a[cuda.threadIdx.x]]


@cuda.jit("(i4[::1],)")
def nearly_full_of_shared_memory(out):
    tile, few = cuda.shared.array(12284, types.int32), cuda.shared.array(4, types.int32)
    tile[cuda.threadIdx.x], few[0], few[1], few[2] = out[0], out[1], out[2], out[3]
    cuda.syncthreads()
    out[0] = tile[out[4]] + few[0] + few[1] + few[2]


@cuda.jit(device=True)
def halve(value):
    assert value >= 0  # silent
    return value * 0.5  # double


@cuda.jit(["(f4[::1], i4[::1])", "(f4[:], i4[:])"])
def careless(x, where):
    i = where[cuda.grid(1)]
    if i < 0:
        raise ValueError("negative")  # silent
    x[i] = halve(x[i])
    x[i] += math.sqrt(i)  # double
    x[i] /= len(x)  # double
    x[i] = cuda.grid(1) * 0.1  # double


@cuda.jit(["(f4[::1], f4)", "(f8[::1], f8)"])
def careful(x, scale):
    for i in range(0, len(x), cuda.gridsize(1)):
        if x[i] > 0.1:
            x[i] = math.sqrt(x[i]) * float32(math.sqrt(2) * math.pi) * scale + float32(i)


@cuda.jit("(f4[::1], f8[::1])", debug=True, opt=False)
def means_it(x, out):
    assert len(x) == len(out)
    out[0] = x[0] * 0.5


@cuda.jit("(f4[::1],)")
def says_so(x):
    x[0] = types.float64(x[1]) * 0.1 + x[2]
