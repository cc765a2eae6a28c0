"""Kernels for testing how a launch is checked, sized and ordered."""

import numpy as np
from numba import cuda

import cubinet


@cubinet.export(
    "(T, T[::1], T[::1])",
    types={"T": ["float32", "float64"]},
    shapes={"x": "n", "y": "n"},
    over="n",
)
@cuda.jit
def axpy(a, x, y):
    """y += a * x"""
    i = cuda.grid(1)
    if i < y.size:
        y[i] += a * x[i]


# The strided signature is first, so that order alone would never reach the others.
@cubinet.export(
    ["(f4[:, :], f4[:, :])", "(f4[:, ::1], f4[:, ::1])", "(f4[::1, :], f4[::1, :])"],
    shapes={"source": "m n", "target": "m n"},
    over="n m",
)
@cuda.jit
def copy(source, target):
    j, i = cuda.grid(2)
    if i < target.shape[0] and j < target.shape[1]:
        target[i, j] = source[i, j]


@cubinet.export("(i4[:], i4[:])")
@cuda.jit
def accumulate(x, y):
    """Reads what it wrote if the arrays overlap, so a variant that assumes they do not is wrong."""
    for i in range(y.size):
        y[0] += x[i]
        y[i] += x[0]


@cubinet.export("(i4[::1], i4[::1])", shapes={"x": "n", "counts": "2"}, over="n")
@cuda.jit
def tally(x, counts):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(counts, x[i] & 1, 1)


@cubinet.export("(u1[::1], i8[::1])")
@cuda.jit
def mark_last(x, size):
    x[x.size - 1] = 7
    size[0] = x.shape[0]


@cubinet.export("(i8, i8, i8, i4[:, :, ::1], i8[::1])", over="nx ny nz")
@cuda.jit
def cover(nx, ny, nz, visits, shape):
    x, y, z = cuda.grid(3)
    if x < nx and y < ny and z < nz:
        visits[z, y, x] += 1
    if x + y + z == 0:
        shape[0], shape[1], shape[2] = cuda.gridDim.x, cuda.gridDim.y, cuda.gridDim.z
        shape[3], shape[4], shape[5] = cuda.blockDim.x, cuda.blockDim.y, cuda.blockDim.z


@cubinet.export("(i8, i8, i8[::1])", over="nx ny", block=(16, 4))
@cuda.jit
def tiled(nx, ny, shape):
    shape[0], shape[1] = cuda.gridDim.x, cuda.gridDim.y
    shape[2], shape[3] = cuda.blockDim.x, cuda.blockDim.y


@cuda.jit("(i8[::1],)", launch_bounds=128, shared_memory_carveout=25)
def bounded(threads):
    threads[0] = cuda.blockDim.x


@cuda.jit("(i8[::1],)")
def use_shared(out):
    """Has 1,024 bytes of static shared memory, and touches the last byte of the dynamic."""
    static = cuda.shared.array(256, np.int32)
    dynamic = cuda.shared.array(0, np.uint8)
    static[out[0]] = dynamic.size
    dynamic[dynamic.size - 1] = 7
    cuda.syncthreads()
    out[0], out[1] = static[0], dynamic[dynamic.size - 1]


@cubinet.export("(f8[::1], f8[::1])", shapes={"out": "n"}, over="n")
@cuda.jit
def heavy(x, out):
    """Keeps 48 doubles in registers, so that 1,024 threads do not fit in a block."""
    sums = cuda.local.array(48, np.float64)
    for k in range(48):
        sums[k] = k
    for value in x:
        for k in range(48):
            sums[k] = sums[k] * value + 1
    total = 0.0
    for k in range(48):
        total += sums[k]
    if cuda.grid(1) < out.size:
        out[cuda.grid(1)] = total


@cubinet.export("(i8[::1], i8[::1])", shapes={"x": "n", "out": "n"}, over="n")
@cuda.jit
def reverse(x, out):
    """Needs every block to be resident at once."""
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        x[i] = i
    cuda.cg.this_grid().sync()
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        out[i] = x[x.size - 1 - i]


@cubinet.export("(i4[::1],)", shapes={"x": "n"}, over="n")
@cuda.jit(debug=True, opt=False)
def checked(x):
    i = cuda.grid(1)
    if i < x.size:
        if x[i] < 0:
            raise ValueError("negative input")
        x[i] = 100 // x[i]


@cubinet.export("(i8[:, :, ::1], i8[::1])")
@cuda.jit
def visit(seen, how):
    """Each thread adds a number that depends on the grid and the block."""
    x, y, z = cuda.grid(3)
    grid = cuda.gridDim.x + 50 * cuda.gridDim.y + 2500 * cuda.gridDim.z
    block = cuda.blockDim.x + 50 * cuda.blockDim.y + 2500 * cuda.blockDim.z
    if x < seen.shape[2] and y < seen.shape[1] and z < seen.shape[0]:
        seen[z, y, x] += grid * 10000 + block


@cubinet.export("(i8[:, :, ::1], i8[::1], u4, u4, u4, u4, u4, u4)")
@cuda.jit(launch_bounds=64)
def visit_mapped(seen, how, gx, gy, gz, bx, by, bz):
    """`visit` as a variant with a mapping. `how` is the real axis of x, y and z, then the work."""
    first = cuda.grid(3)
    grid, block = gx + 50 * gy + 2500 * gz, bx + 50 * by + 2500 * bz
    for i in range(how[3]):
        for j in range(how[4]):
            for k in range(how[5]):
                at = first[0] * how[3] + i, first[1] * how[4] + j, first[2] * how[5] + k
                x, y, z = at[how[0]], at[how[1]], at[how[2]]
                asked = x < gx * bx and y < gy * by and z < gz * bz
                if asked and x < seen.shape[2] and y < seen.shape[1] and z < seen.shape[0]:
                    seen[z, y, x] += grid * 10000 + block
