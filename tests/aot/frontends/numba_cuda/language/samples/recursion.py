from numba import cuda, njit

import cubinet


@cuda.jit(device=True)
def weigh(values, start):
    if start >= len(values):
        return 0
    return (5 * weigh(values, start + 1) + values[start]) % 10007


weigh.py_func.__module__ = "never_imported"  # as for code that `exec` has made


@njit
def halve(values, low, high):
    if high - low == 1:
        return values[low]
    middle = (low + high) // 2
    return halve(values, low, middle) - halve(values, middle, high) / 2


@cuda.jit(device=True, fastmath=True)
def odd_step(n):
    return 0 if n == 1 else 1 + even_step(3 * n + 1)


@cuda.jit(device=True)
def even_step(n):
    if n == 1:
        return 0
    return odd_step(n) if n % 2 else 1 + even_step(n // 2)


def run(values, out):
    out[0] = weigh(values, 0)
    out[1] = halve(values, 0, 4)
    out[2] = even_step(values[27])


recurse = cubinet.export("(i8[:], f8[:])")(cuda.jit(run))
recurse_plainly = cubinet.export("(i8[:], f8[:])", optimize=False, stack=100_000)(cuda.jit(run))
