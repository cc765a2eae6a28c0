"""The kernels of the benchmark, as people write them. twins.cu has each in CUDA C++."""

import math

from numba import cuda, float32, int32

TILE = 16
BLOCK = 256
BINS = 256


@cuda.jit("(f4, f4[::1], f4[::1], f4[::1])")
def saxpy(a, x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a * x[i] + y[i]


@cuda.jit("(f4[:, ::1], f4[:, ::1])")
def stencil5(u, out):
    j, i = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = float32(0.2) * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@cuda.jit("(f4[:, :, ::1], f4[:, :, ::1])")
def stencil7(u, out):
    k, j, i = cuda.grid(3)
    nx, ny, nz = u.shape
    if 0 < i < nx - 1 and 0 < j < ny - 1 and 0 < k < nz - 1:
        out[i, j, k] = (
            u[i - 1, j, k]
            + u[i + 1, j, k]
            + u[i, j - 1, k]
            + u[i, j + 1, k]
            + u[i, j, k - 1]
            + u[i, j, k + 1]
            - float32(6) * u[i, j, k]
        )


@cuda.jit("(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def matmul(a, b, c):
    j, i = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total


@cuda.jit("(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def matmul_tiled(a, b, c):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    j, i = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    depth = a.shape[1]
    total = float32(0)
    for start in range(0, depth, TILE):
        a_tile[ty, tx] = a[i, start + tx] if i < c.shape[0] and start + tx < depth else float32(0)
        b_tile[ty, tx] = b[start + ty, j] if j < c.shape[1] and start + ty < depth else float32(0)
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[ty, k] * b_tile[k, tx]
        cuda.syncthreads()
    if i < c.shape[0] and j < c.shape[1]:
        c[i, j] = total


@cuda.jit("(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def pairwise(x, y, d):
    """Squared distances between the rows of x and the columns of y."""
    j, i = cuda.grid(2)
    if i < d.shape[0] and j < d.shape[1]:
        d[i, j] = 0
        for k in range(x.shape[1]):
            difference = x[i, k] - y[k, j]
            d[i, j] += difference * difference


@cuda.jit("(f4[:, ::1], f4[::1], f4, f4[:, ::1])")
def nbody(position, mass, softening, acceleration):
    i = cuda.grid(1)
    if i >= len(mass):
        return
    ax = ay = az = float32(0)
    for j in range(len(mass)):
        dx = position[j, 0] - position[i, 0]
        dy = position[j, 1] - position[i, 1]
        dz = position[j, 2] - position[i, 2]
        square = dx * dx + dy * dy + dz * dz + softening
        pull = mass[j] / (square * math.sqrt(square))
        ax += dx * pull
        ay += dy * pull
        az += dz * pull
    acceleration[i, 0] = ax
    acceleration[i, 1] = ay
    acceleration[i, 2] = az


@cuda.jit("(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def convolve(image, weights, out):
    j, i = cuda.grid(2)
    rows, columns = image.shape
    if i >= rows or j >= columns:
        return
    total = float32(0)
    for p in range(weights.shape[0]):
        for q in range(weights.shape[1]):
            y = i + p - weights.shape[0] // 2
            x = j + q - weights.shape[1] // 2
            if 0 <= y < rows and 0 <= x < columns:
                total += weights[p, q] * image[y, x]
    out[i, j] = total


@cuda.jit("(i4[::1], i4[::1], f4[::1], f4[::1], f4[::1])")
def spmv(starts, columns, values, x, y):
    row = cuda.grid(1)
    if row < len(y):
        total = float32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


@cuda.jit("(f4[:, ::1], f4[:, ::1], i4[::1])")
def kmeans(points, centers, labels):
    i = cuda.grid(1)
    if i >= points.shape[0]:
        return
    best, nearest = float32(math.inf), 0
    for c in range(centers.shape[0]):
        distance = float32(0)
        for k in range(points.shape[1]):
            difference = points[i, k] - centers[c, k]
            distance += difference * difference
        if distance < best:
            best, nearest = distance, c
    labels[i] = nearest


@cuda.jit("(f4[::1], f4[::1])")
def reduction(x, sums):
    partial = cuda.shared.array(BLOCK, float32)
    thread = cuda.threadIdx.x
    total = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        total += x[i]
    partial[thread] = total
    cuda.syncthreads()
    half = cuda.blockDim.x // 2
    while half > 0:
        if thread < half:
            partial[thread] += partial[thread + half]
        cuda.syncthreads()
        half //= 2
    if thread == 0:
        sums[cuda.blockIdx.x] = partial[0]


@cuda.jit("(f4[::1], f4, f4, i4[::1])")
def histogram(x, low, scale, counts):
    local = cuda.shared.array(BINS, int32)
    for b in range(cuda.threadIdx.x, BINS, cuda.blockDim.x):
        local[b] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        b = int((x[i] - low) * scale)
        if 0 <= b < BINS:
            cuda.atomic.add(local, b, 1)
    cuda.syncthreads()
    for b in range(cuda.threadIdx.x, BINS, cuda.blockDim.x):
        cuda.atomic.add(counts, b, local[b])


@cuda.jit("(f4[:, :], f4[:], f4[:])")
def column_sums(a, weights, out):
    """Its arrays have any layout, as in most signatures that people write."""
    j = cuda.grid(1)
    if j < a.shape[1]:
        total = float32(0)
        for i, weight in enumerate(weights):
            total += weight * a[i, j]
        out[j] = total


@cuda.jit("(f4[::1], i8, i8, f4[::1])")
def rgba_to_gray(pixels, width, height, gray):
    """Flat arrays, with the index worked out by hand. The picture is turned upside down."""
    i = cuda.grid(1)
    if i < width * height:
        row, column = i // width, i % width
        red, green = pixels[4 * i], pixels[4 * i + 1]
        blue, alpha = pixels[4 * i + 2], pixels[4 * i + 3]
        light = float32(0.299) * red + float32(0.587) * green + float32(0.114) * blue
        gray[(height - 1 - row) * width + column] = light * alpha
