"""Kernels whose time goes into a thread's own loops and atomics. loops_twins.cu has their twins."""

import math

from numba import cuda, float32, uint8

import cubinet


@cubinet.export(specialize={"image.shape[2]": [3]})
@cuda.jit("(u1[:, :, ::1], f4, u1[:, :, ::1])")
def brighten(image, gain, out):
    x, y = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1]:
        for channel in range(image.shape[2]):
            out[y, x, channel] = uint8(min(float32(image[y, x, channel]) * gain, float32(255)))


@cuda.jit("(f4[:, ::1], f4[::1], f4[::1])")
def matvec(a, x, out):
    i = cuda.grid(1)
    if i < a.shape[0]:
        total = float32(0)
        for k in range(a.shape[1]):
            total += a[i, k] * x[k]
        out[i] = total


@cubinet.export(shapes={"position": "n 3", "force": "n 3"})
@cuda.jit("(f4[:, ::1], f4, f4[:, ::1])")
def forces(position, softening, force):
    i = cuda.grid(1)
    if i < position.shape[0]:
        for j in range(position.shape[0]):
            squared = softening
            for k in range(position.shape[1]):
                squared += (position[j, k] - position[i, k]) ** 2
            pull = float32(1) / (squared * math.sqrt(squared))
            for k in range(position.shape[1]):
                force[i, k] += pull * (position[j, k] - position[i, k])


@cubinet.export(shapes={"points": "n depth", "sites": "m depth"}, specialize={"depth": [8]})
@cuda.jit("(f4[:, ::1], f4[:, ::1], i4[::1])")
def nearest_site(points, sites, out):
    i = cuda.grid(1)
    if i < points.shape[0]:
        least, nearest = float32(math.inf), 0
        for j in range(sites.shape[0]):
            squared = float32(0)
            for k in range(points.shape[1]):
                step = points[i, k] - sites[j, k]
                squared += step * step
            if squared < least:
                least, nearest = squared, j
        out[i] = nearest


@cubinet.export(specialize={"radius": [1, 2]})
@cuda.jit("(f4[:, ::1], i8, f4[:, ::1])")
def clamped_window(image, radius, out):
    x, y = cuda.grid(2)
    height, width = image.shape
    if y < height and x < width:
        total = float32(0)
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                total += image[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
        out[y, x] = total


@cuda.jit("(f8[::1], f8[::1])")
def atomic_sum(x, total):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(total, 0, x[i])


@cuda.jit("(i4[::1], i4[::1])")
def count_labels(labels, counts):
    i = cuda.grid(1)
    if i < labels.size:
        cuda.atomic.add(counts, labels[i], 1)


@cuda.jit("(f8, f8, f8, i8, i4[:, ::1])")
def escape_time(left, bottom, step, limit, out):
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        c = complex(left + x * step, bottom + y * step)
        z, count = 0j, limit
        for n in range(limit):
            z = z * z + c
            if z.real * z.real + z.imag * z.imag >= 4:
                count = n
                break
        out[y, x] = count


@cuda.jit(device=True)
def normal_cdf(d):
    return float32(0.5) * math.erfc(-d * float32(0.70710678))


@cuda.jit("(f4[::1], f4[::1], f4[::1], f4, f4, f4[::1])")
def option_prices(spot, strike, years, rate, volatility, out):
    i = cuda.grid(1)
    if i < out.size:
        spread = volatility * math.sqrt(years[i])
        drift = (rate + float32(0.5) * volatility * volatility) * years[i]
        d = (math.log(spot[i] / strike[i]) + drift) / spread
        paid = strike[i] * math.exp(-rate * years[i])
        out[i] = spot[i] * normal_cdf(d) - paid * normal_cdf(d - spread)


@cuda.jit("(f4[:, ::1], i8, f4[:, ::1])")
def periodic_window(u, radius, out):
    x, y = cuda.grid(2)
    height, width = u.shape
    if y < height and x < width:
        total = float32(0)
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                total += u[(y + dy) % height, (x + dx) % width]
        out[y, x] = total


@cuda.jit("(f4[:, ::1], f4[:, ::1])")
def bounded_neighbours(u, out):
    x, y = cuda.grid(2)
    height, width = u.shape
    if y < height and x < width:
        total = float32(0)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                if y + dy >= 0 and y + dy < height and x + dx >= 0 and x + dx < width:
                    total += u[y + dy, x + dx]
        out[y, x] = total
