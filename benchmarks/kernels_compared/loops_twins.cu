// The kernels of loops_device.py, in plain CUDA C++.

#define KERNEL extern "C" __global__ void
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)

KERNEL brighten(const unsigned char *__restrict__ image, float gain,
                unsigned char *__restrict__ out, int height, int width, int channels) {
    int x = X, y = Y;
    if (y < height && x < width)
        for (int channel = 0; channel < channels; channel++) {
            int at = (y * width + x) * channels + channel;
            out[at] = (unsigned char)fminf(image[at] * gain, 255.0f);
        }
}

KERNEL matvec(const float *__restrict__ a, const float *__restrict__ x, float *__restrict__ out,
              int rows, int columns) {
    int i = X;
    if (i >= rows) return;
    float total = 0;
    for (int k = 0; k < columns; k++) total += a[i * columns + k] * x[k];
    out[i] = total;
}

KERNEL forces(const float *__restrict__ position, float softening, float *__restrict__ force, int n,
              int depth) {
    int i = X;
    if (i >= n) return;
    for (int j = 0; j < n; j++) {
        float squared = softening;
        for (int k = 0; k < depth; k++) {
            float step = position[j * depth + k] - position[i * depth + k];
            squared += step * step;
        }
        float pull = 1.0f / (squared * sqrtf(squared));
        for (int k = 0; k < depth; k++)
            force[i * depth + k] += pull * (position[j * depth + k] - position[i * depth + k]);
    }
}

KERNEL nearest_site(const float *__restrict__ points, const float *__restrict__ sites,
                    int *__restrict__ out, int n, int m, int depth) {
    int i = X, nearest = 0;
    if (i >= n) return;
    float least = INFINITY;
    for (int j = 0; j < m; j++) {
        float squared = 0;
        for (int k = 0; k < depth; k++) {
            float step = points[i * depth + k] - sites[j * depth + k];
            squared += step * step;
        }
        if (squared < least) least = squared, nearest = j;
    }
    out[i] = nearest;
}

KERNEL clamped_window(const float *__restrict__ image, int radius, float *__restrict__ out,
                      int height, int width) {
    int x = X, y = Y;
    if (y >= height || x >= width) return;
    float total = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            total +=
                image[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
    out[y * width + x] = total;
}

KERNEL atomic_sum(const double *__restrict__ x, double *total, int n) {
    int i = X;
    if (i < n) atomicAdd(total, x[i]);
}

KERNEL count_labels(const int *__restrict__ labels, int *counts, int n) {
    int i = X;
    if (i < n) atomicAdd(&counts[labels[i]], 1);
}

KERNEL escape_time(double left, double bottom, double step, int limit, int *__restrict__ out,
                   int height, int width) {
    int x = X, y = Y, count = limit;
    if (y >= height || x >= width) return;
    double c_real = left + x * step, c_imag = bottom + y * step, real = 0, imag = 0;
    for (int n = 0; n < limit; n++) {
        double next = real * real - imag * imag + c_real;
        imag = real * imag + imag * real + c_imag;
        real = next;
        if (real * real + imag * imag >= 4) {
            count = n;
            break;
        }
    }
    out[y * width + x] = count;
}

__device__ float normal_cdf(float d) { return 0.5f * erfcf(-d * 0.70710678f); }

KERNEL option_prices(const float *__restrict__ spot, const float *__restrict__ strike,
                     const float *__restrict__ years, float rate, float volatility,
                     float *__restrict__ out, int n) {
    int i = X;
    if (i >= n) return;
    float spread = volatility * sqrtf(years[i]);
    float drift = (rate + 0.5f * volatility * volatility) * years[i];
    float d = (logf(spot[i] / strike[i]) + drift) / spread;
    float paid = strike[i] * expf(-rate * years[i]);
    out[i] = spot[i] * normal_cdf(d) - paid * normal_cdf(d - spread);
}

// Adding the extent first keeps the remainder positive, for any radius up to that extent.
KERNEL periodic_window(const float *__restrict__ u, int radius, float *__restrict__ out, int height,
                       int width) {
    int x = X, y = Y;
    if (y >= height || x >= width) return;
    float total = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            total += u[(y + dy + height) % height * width + (x + dx + width) % width];
    out[y * width + x] = total;
}

KERNEL bounded_neighbours(const float *__restrict__ u, float *__restrict__ out, int height,
                          int width) {
    int x = X, y = Y;
    if (y >= height || x >= width) return;
    float total = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (y + dy >= 0 && y + dy < height && x + dx >= 0 && x + dx < width)
                total += u[(y + dy) * width + x + dx];
    out[y * width + x] = total;
}
