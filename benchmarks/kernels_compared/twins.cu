// The kernels of device.py in plain CUDA C++: the same algorithms, for the same launch shapes.

#include <math_constants.h>

#define KERNEL extern "C" __global__ void
#define GRID(axis) (int)(blockIdx.axis * blockDim.axis + threadIdx.axis)

constexpr int TILE = 16;
constexpr int BLOCK = 256;
constexpr int BINS = 256;

using In = const float *__restrict__;
using Out = float *__restrict__;

KERNEL saxpy(float a, In x, In y, Out out, int n) {
    int i = GRID(x);
    if (i < n) out[i] = a * x[i] + y[i];
}

KERNEL stencil5(In u, Out out, int rows, int columns) {
    int j = GRID(x), i = GRID(y);
    if (0 < i && i < rows - 1 && 0 < j && j < columns - 1) {
        int at = i * columns + j;
        out[at] = 0.2f * (u[at] + u[at - columns] + u[at + columns] + u[at - 1] + u[at + 1]);
    }
}

KERNEL stencil7(In u, Out out, int nx, int ny, int nz) {
    int k = GRID(x), j = GRID(y), i = GRID(z);
    if (0 < i && i < nx - 1 && 0 < j && j < ny - 1 && 0 < k && k < nz - 1) {
        int at = (i * ny + j) * nz + k;
        out[at] = u[at - ny * nz] + u[at + ny * nz] + u[at - nz] + u[at + nz] + u[at - 1] +
                  u[at + 1] - 6.0f * u[at];
    }
}

KERNEL matmul(In a, In b, Out c, int rows, int columns, int depth) {
    int j = GRID(x), i = GRID(y);
    if (i < rows && j < columns) {
        float total = 0;
        for (int k = 0; k < depth; k++) total += a[i * depth + k] * b[k * columns + j];
        c[i * columns + j] = total;
    }
}

KERNEL matmul_tiled(In a, In b, Out c, int rows, int columns, int depth) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int j = GRID(x), i = GRID(y), tx = threadIdx.x, ty = threadIdx.y;
    float total = 0;
    for (int start = 0; start < depth; start += TILE) {
        a_tile[ty][tx] = i < rows && start + tx < depth ? a[i * depth + start + tx] : 0;
        b_tile[ty][tx] = j < columns && start + ty < depth ? b[(start + ty) * columns + j] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) total += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();
    }
    if (i < rows && j < columns) c[i * columns + j] = total;
}

KERNEL pairwise(In x, In y, Out d, int rows, int columns, int depth) {
    int j = GRID(x), i = GRID(y);
    if (i < rows && j < columns) {
        d[i * columns + j] = 0;
        for (int k = 0; k < depth; k++) {
            float difference = x[i * depth + k] - y[k * columns + j];
            d[i * columns + j] += difference * difference;
        }
    }
}

KERNEL nbody(In position, In mass, float softening, Out acceleration, int n) {
    int i = GRID(x);
    if (i >= n) return;
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
        float dx = position[3 * j] - position[3 * i];
        float dy = position[3 * j + 1] - position[3 * i + 1];
        float dz = position[3 * j + 2] - position[3 * i + 2];
        float square = dx * dx + dy * dy + dz * dz + softening;
        float pull = mass[j] / (square * sqrtf(square));
        ax += dx * pull;
        ay += dy * pull;
        az += dz * pull;
    }
    acceleration[3 * i] = ax;
    acceleration[3 * i + 1] = ay;
    acceleration[3 * i + 2] = az;
}

KERNEL convolve(In image, In weights, Out out, int rows, int columns, int height, int width) {
    int j = GRID(x), i = GRID(y);
    if (i >= rows || j >= columns) return;
    float total = 0;
    for (int p = 0; p < height; p++) {
        for (int q = 0; q < width; q++) {
            int y = i + p - height / 2, x = j + q - width / 2;
            if (0 <= y && y < rows && 0 <= x && x < columns)
                total += weights[p * width + q] * image[y * columns + x];
        }
    }
    out[i * columns + j] = total;
}

KERNEL spmv(const int *__restrict__ starts, const int *__restrict__ columns, In values, In x, Out y,
            int rows) {
    int row = GRID(x);
    if (row < rows) {
        float total = 0;
        for (int k = starts[row]; k < starts[row + 1]; k++) total += values[k] * x[columns[k]];
        y[row] = total;
    }
}

KERNEL kmeans(In points, In centers, int *__restrict__ labels, int n, int clusters, int depth) {
    int i = GRID(x);
    if (i >= n) return;
    float best = CUDART_INF_F;
    int nearest = 0;
    for (int c = 0; c < clusters; c++) {
        float distance = 0;
        for (int k = 0; k < depth; k++) {
            float difference = points[i * depth + k] - centers[c * depth + k];
            distance += difference * difference;
        }
        if (distance < best) best = distance, nearest = c;
    }
    labels[i] = nearest;
}

KERNEL reduction(In x, Out sums, int n) {
    __shared__ float partial[BLOCK];
    int thread = threadIdx.x, stride = gridDim.x * blockDim.x;
    float total = 0;
    for (int i = GRID(x); i < n; i += stride) total += x[i];
    partial[thread] = total;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (thread < half) partial[thread] += partial[thread + half];
        __syncthreads();
    }
    if (thread == 0) sums[blockIdx.x] = partial[0];
}

KERNEL histogram(In x, float low, float scale, int *__restrict__ counts, int n) {
    __shared__ int local[BINS];
    int threads = blockDim.x, stride = gridDim.x * blockDim.x;
    for (int b = threadIdx.x; b < BINS; b += threads) local[b] = 0;
    __syncthreads();
    for (int i = GRID(x); i < n; i += stride) {
        int b = (int)((x[i] - low) * scale);
        if (0 <= b && b < BINS) atomicAdd(&local[b], 1);
    }
    __syncthreads();
    for (int b = threadIdx.x; b < BINS; b += threads) atomicAdd(&counts[b], local[b]);
}

KERNEL column_sums(In a, In weights, Out out, int rows, int columns) {
    int j = GRID(x);
    if (j < columns) {
        float total = 0;
        for (int i = 0; i < rows; i++) total += weights[i] * a[i * columns + j];
        out[j] = total;
    }
}

KERNEL rgba_to_gray(In pixels, int width, int height, Out gray) {
    int i = GRID(x);
    if (i < width * height) {
        int row = i / width, column = i % width;
        float red = pixels[4 * i], green = pixels[4 * i + 1];
        float blue = pixels[4 * i + 2], alpha = pixels[4 * i + 3];
        float light = 0.299f * red + 0.587f * green + 0.114f * blue;
        gray[(height - 1 - row) * width + column] = light * alpha;
    }
}
