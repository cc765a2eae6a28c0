// The kernels of threads_device.py in plain CUDA C++: the same algorithms and launch shapes.

#include <cuda_fp16.h>
#include <math_constants.h>

#define KERNEL extern "C" __global__ void
#define GRID(axis) (int)(blockIdx.axis * blockDim.axis + threadIdx.axis)

template <class T> using In = const T *__restrict__;
template <class T> using Out = T *__restrict__;

KERNEL half_product(In<__half> x, In<__half> y, Out<__half> out, int n) {
    int i = GRID(x);
    if (i < n) out[i] = x[i] * y[i];
}

KERNEL threshold(In<unsigned char> image, unsigned char level, Out<unsigned char> out, int rows,
                 int columns) {
    int row = GRID(x), column = GRID(y);
    if (row < rows && column < columns)
        out[row * columns + column] = image[row * columns + column] > level ? 255 : 0;
}

KERNEL jacobi(In<double> u, Out<double> out, int rows, int columns) {
    int i = GRID(x), j = GRID(y);
    if (0 < i && i < rows - 1 && 0 < j && j < columns - 1) {
        int at = i * columns + j;
        out[at] = 0.25 * (u[at - columns] + u[at + columns] + u[at - 1] + u[at + 1]);
    }
}

KERNEL periodic(In<float> u, Out<float> out, int nx, int ny, int nz) {
    int i = GRID(x), j = GRID(y), k = GRID(z);
    auto at = [=](int a, int b, int c) { return (a * ny + b) * nz + c; };
    if (i < nx && j < ny && k < nz)
        out[at(i, j, k)] = u[at((i + 1) % nx, j, k)] + u[at((i + nx - 1) % nx, j, k)] +
                           u[at(i, (j + 1) % ny, k)] + u[at(i, (j + ny - 1) % ny, k)] +
                           u[at(i, j, (k + 1) % nz)] + u[at(i, j, (k + nz - 1) % nz)] -
                           6.0f * u[at(i, j, k)];
}

KERNEL min_plus(In<float> a, In<float> b, Out<float> c, int rows, int columns, int depth) {
    int i = GRID(x), j = GRID(y);
    if (i >= rows || j >= columns) return;
    float best = CUDART_INF_F;
    for (int k = 0; k < depth; k++) best = fminf(best, a[i * depth + k] + b[k * columns + j]);
    c[i * columns + j] = best;
}

KERNEL product64(In<double> a, In<double> b, Out<double> c, int rows, int columns, int depth) {
    int j = GRID(x), i = GRID(y);
    if (i < rows && j < columns) {
        double total = 0;
        for (int k = 0; k < depth; k++) total += a[i * depth + k] * b[k * columns + j];
        c[i * columns + j] = total;
    }
}

KERNEL row_distances(In<float> x, In<float> y, Out<float> out, int rows, int columns, int depth) {
    int i = GRID(x), j = GRID(y);
    if (i < rows && j < columns) {
        float total = 0;
        for (int k = 0; k < depth; k++) {
            float difference = x[i * depth + k] - y[j * depth + k];
            total += difference * difference;
        }
        out[i * columns + j] = sqrtf(total);
    }
}

KERNEL triad(In<double> x, In<double> y, Out<double> out, int n) {
    int i = GRID(x);
    if (i < n) out[i] = x[i] + 3.0 * y[i];
}

KERNEL scramble(In<unsigned> x, Out<unsigned> out, int n) {
    int i = GRID(x);
    if (i < n) {
        unsigned state = x[i];
        for (int round = 0; round < 256; round++) state = (state ^ state >> 15) * 2246822519u;
        out[i] = state;
    }
}
