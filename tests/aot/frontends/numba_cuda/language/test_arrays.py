"""NumPy in a kernel gives what NumPy gives."""

import itertools

import numpy as np
import pytest

S = np.s_
OVERLAPS = [
    (S[1:], S[:-1]), (S[:-1], S[1:]), (S[:, 1:], S[:, :-1]), (S[1:, :-1], S[:-1, 1:]),
    (S[:], S[::-1]), (S[:], S[::-1, ::-1]), (S[::-1, 1:], S[:, :-1]), (S[:], S[:]),
    (S[:, ::2], S[:, 1::2]), (S[:3, :3], S[::2, ::2]), (S[::2, ::2], S[1:4, 1:4]),
    (S[:], S[2:3]), (S[:], S[::-1, 3:4]), (S[:0], S[:0]), (S[:3], S[3:]),
]  # fmt: skip


@pytest.mark.parametrize("subtract", [False, True])
def test_overlapping_arrays(kernels, subtract):
    start = np.random.default_rng(1).permutation(36).reshape(6, 6)
    for (to, source), turned in itertools.product(OVERLAPS, (False, True)):
        wanted, got = start.copy(), kernels.cuda.to_device(start)
        read = (wanted.T if turned else wanted)[source].copy()
        wanted[to] = wanted[to] - read if subtract else read
        kernels.update[1, 1](got[to], (got.T if turned else got)[source], subtract)
        assert got.copy_to_host().tolist() == wanted.tolist(), (to, source, turned)


def test_a_ufunc_whose_inputs_both_overlap_its_output(kernels):
    x, y = np.arange(7) ** 2, np.arange(7) ** 2
    wanted = [0, 1, *(x[:-2] + x[1:-1])], list(y - y[::-1])
    kernels.neighbours[1, 1](x, y)
    assert (list(x), list(y)) == wanted


def test_rows_convert_and_leave_their_sources_read_only(kernels):
    matrix, row = np.arange(6, dtype="f4").reshape(2, 3), np.array([10, 20, 30], "i4")
    matrix.flags.writeable = row.flags.writeable = False
    out = np.zeros((2, 3))
    kernels.rows[1, 2](matrix, row, out)
    assert (out == matrix[:, ::-1] * [1, 2, 2] + row).all()


def test_functions_of_arrays(kernels):
    random, vector = np.random.default_rng(2), np.array([1.0, 2, 4])
    matrix, x, out = random.normal(size=(3, 3)), random.normal(size=11), np.zeros(9)
    wanted = [
        matrix[0] @ matrix[:, 1] + x[:3] @ vector,
        np.linalg.norm(matrix) + abs(x).sum() + abs(x).max(),
        matrix.sum() + matrix[:, 1].mean() + x.max() + x.argmin() + x.std(),
        np.clip(x[0], 0, 1) + np.where(x[1] > 0, 10, 20) + np.interp(3, vector, x[:3]),
        3,
        -x[0],
        *matrix @ vector,
    ]
    in_order = np.sort(matrix * (1 - np.eye(3))), np.sort(x)
    kernels.functions[1, 1](matrix, x, out)
    np.testing.assert_allclose(out, wanted, rtol=1e-13)
    assert (matrix == in_order[0]).all()
    assert (x == in_order[1]).all()


def pairs(values, dtype):
    return (np.array(each, dtype) for each in zip(*itertools.product(values, values), strict=True))


@pytest.mark.parametrize("dtype", ["i1", "u8"])
def test_ufuncs_of_integers(kernels, dtype):
    limits = np.iinfo(dtype)
    values = [v for v in (limits.min, -7, -1, 0, 1, 2, 6, 9, limits.max) if v >= limits.min]
    a, b = pairs(values, dtype)
    out = np.full((10, len(a)), 63, dtype)
    kernels.integer_ufuncs[1, len(a)](a, b, out)
    with np.errstate(all="ignore"):
        wanted = *np.divmod(a, b), np.fmod(a, b), np.gcd(a, b), np.lcm(a, b), abs(a), np.sign(a)
        np.testing.assert_array_equal(out[:9], [*wanted, a - b, a ** (b & 63)])


def test_ufuncs_of_reals(kernels):
    dtype = "f4"
    a, b = pairs([-np.inf, -7.5, -2, -0.0, 0, 0.1, 1, 2.5, np.inf, np.nan], dtype)
    out = np.zeros((15, len(a)), dtype)
    kernels.real_ufuncs[1, len(a)](a, b, out)
    unary = np.sqrt, np.cbrt, np.rint, np.sign, np.signbit, np.spacing, np.reciprocal, np.isfinite
    with np.errstate(all="ignore"):
        wanted = [*np.divmod(a, b), a**b, np.logaddexp(a, b), np.logaddexp2(a, b)]
        wanted += [*(each(a) for each in unary), np.expm1(a), np.ldexp(a, 3)]
    for got, row in zip(out, wanted, strict=True):
        np.testing.assert_allclose(got, row.astype(dtype), rtol=20 * np.finfo(dtype).eps)


def test_ufuncs_of_complex_numbers(kernels):
    z, out = -3 + 4j, np.zeros(4, "c16")
    kernels.complex_ufuncs[1, 1](z, out)
    np.testing.assert_allclose(out, [np.sqrt(z), np.expm1(z), np.log10(z), 5], rtol=1e-14)


def test_a_signed_number_updates_an_unsigned_array(kernels):
    wide, narrow = np.full(2, 2**64 - 59, "u8"), np.array([7, 255], "u1")
    kernels.unsigned_updates[1, 1](wide, narrow, -2)
    assert (wide.tolist(), narrow.tolist()) == ([2**64 - 61, (2**64 - 61) // 10], [8, 0])
