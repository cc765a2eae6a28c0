import numpy as np
from numba import cuda

import cubinet

VECTOR = np.array([1.0, 2, 4])


@cubinet.export("(i8[:, :], i8[:, :], boolean)")
@cuda.jit
def update(out, source, subtract):
    if subtract:
        out[:, :] -= source
    else:
        out[...] = source


@cubinet.export("(i8[::1], i8[::1])", optimize=False)
@cuda.jit(lineinfo=True)
def neighbours(x, y):
    np.add(x[:-2], x[1:-1], out=x[2:])
    np.subtract(y, y[::-1], y)


@cubinet.export("(f4[:, ::1], i4[::1], f8[:, ::1])")
@cuda.jit
def rows(matrix, row, out):
    i = cuda.grid(1)
    out[i] = matrix[i, ::-1]
    out[i, 1:] *= 2
    out[i] += row


@cubinet.export("(f8[:, ::1], f8[::1], f8[::1])", optimize=False)
@cuda.jit
def functions(matrix, x, out):
    out[0] = np.dot(matrix[0], matrix[:, 1]) + x[:3] @ VECTOR
    out[1] = np.linalg.norm(matrix) + np.linalg.norm(x, 1) + np.linalg.norm(x, np.inf)
    out[2] = matrix.sum() + np.mean(matrix[:, 1]) + x.max() + np.argmin(x) + x.std()
    out[3] = np.clip(x[0], 0, 1) + np.where(x[1] > 0, 10, 20) + np.interp(3.0, VECTOR, x[:3])
    out[4] = np.array_equal(x, x) + 2 * np.array_equal(x[:3], VECTOR) + np.ndim(matrix)
    out[5] = np.vdot((1j, 2j), (x[0] + 0j, 1j)).imag
    np.dot(matrix, VECTOR, out[6:9])
    np.fill_diagonal(matrix, 0)
    matrix.sort()
    x.sort()


@cubinet.export("(T[::1], T[::1], T[:, ::1])", types={"T": ["int8", "uint64"]}, optimize=False)
@cuda.jit
def integer_ufuncs(x, y, out):
    i = cuda.grid(1)
    a, b = x[i], y[i]
    out[0, i], out[1, i] = np.divmod(a, b)
    out[2, i] = np.fmod(a, b)
    out[3, i] = np.gcd(a, b)
    out[4, i] = np.lcm(a, b)
    out[5, i] = np.abs(a)
    out[6, i] = np.sign(a)
    out[7, i] = np.subtract(a, b)
    out[8, i] = np.power(a, np.bitwise_and(b, out[9, i]))


@cubinet.export("(f4[::1], f4[::1], f4[:, ::1])", optimize=False)
@cuda.jit
def real_ufuncs(x, y, out):
    i = cuda.grid(1)
    a, b = x[i], y[i]
    out[0, i], out[1, i] = np.divmod(a, b)
    out[2, i] = np.power(a, b)
    out[3, i] = np.logaddexp(a, b)
    out[4, i] = np.logaddexp2(a, b)
    out[5, i] = np.sqrt(a)
    out[6, i] = np.cbrt(a)
    out[7, i] = np.rint(a)
    out[8, i] = np.sign(a)
    out[9, i] = np.signbit(a)
    out[10, i] = np.spacing(a)
    out[11, i] = np.reciprocal(a)
    out[12, i] = np.isfinite(a)
    out[13, i] = np.expm1(a)
    out[14, i] = np.ldexp(a, 3)


@cubinet.export("(c16, c16[::1])", optimize=False)
@cuda.jit
def complex_ufuncs(z, out):
    out[0], out[1], out[2], out[3] = np.sqrt(z), np.expm1(z), np.log10(z), np.abs(z)


@cubinet.export("(u8[::1], u1[::1], i8)")
@cuda.jit
def unsigned_updates(wide, narrow, step):
    wide[:] += step
    wide[1:] //= 10
    narrow[:] += 1
