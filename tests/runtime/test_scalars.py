"""Scalars convert where the value fits, and every byte lands where the compiled code reads it."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.devices import everywhere, runs_on

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]


@pytest.fixture
def echo(kernels, device):
    def through(value, dtype):
        out = device.array(np.zeros(1, dtype))
        kernels.echo[1, 1](value, out)
        return device.host(out)[0]

    return through


@everywhere
def test_integers_arrive_up_to_their_limits(echo):
    for dtype in INTEGERS:
        for value in (np.iinfo(dtype).min, np.iinfo(dtype).max, True, np.int64(5), np.uint8(99)):
            assert echo(value, dtype) == value


@everywhere
def test_case_10_an_integer_that_does_not_fit_is_refused(echo):
    for dtype in INTEGERS:
        for value in (np.iinfo(dtype).min - 1, np.iinfo(dtype).max + 1, 10**30, -(10**5000)):
            with pytest.raises(OverflowError, match=r"echo\(\).*'value'"):
                echo(value, dtype)
    for value, dtype in [(np.int64(2**31), "i4"), (np.int8(-1), "u8"), (np.uint64(2**63), "i8")]:
        with pytest.raises(OverflowError):
            echo(value, dtype)


@everywhere
def test_case_10_a_value_of_a_wider_kind_is_refused(echo):
    refused = {
        "i4": [1.5, np.float32(1.5), np.float64(1.5), 1j, "1", None, [1], np.timedelta64(1, "s")],
        "f8": [1j, np.complex64(1j), np.complex128(1j), "1.0", b"1", None, np.datetime64(1, "s")],
        "c16": ["1j", None],
        "?": [0.5, "yes", None],
        "M8[ms]": [1.5, np.timedelta64(1, "ms")],
        "m8[ms]": [1.5, np.datetime64(1, "ms")],
    }
    for dtype, values in refused.items():
        for value in values:
            with pytest.raises(TypeError, match=r"echo\(\)"):
                echo(value, dtype)
    with pytest.raises((TypeError, OverflowError)):
        echo(2, "?")


@everywhere
def test_case_10_a_finite_float_never_becomes_infinite(echo):
    too_big = [(65520.0, "f2"), (1e39, "f4"), (10**39, "f4"), (10**400, "f8"), (1e39j, "c8")]
    for value, dtype in too_big:
        with pytest.raises(OverflowError):
            echo(value, dtype)


@everywhere
def test_floats_complex_numbers_and_bools_arrive(echo):
    for dtype in map(np.dtype, ["f2", "f4", "f8", "c8", "c16"]):
        limits = np.finfo(dtype)
        special = [-0.0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal]
        for value in [0.1, 3, True, np.float16(0.1), np.float32(0.1), np.int16(-7), *special]:
            assert echo(value, dtype).tobytes() == dtype.type(value).tobytes(), (value, dtype)
    for dtype in ("c8", "c16"):
        for value in (1.5 - 2j, np.complex64(1.5 - 2j), np.complex128(1.5 - 2j)):
            assert echo(value, dtype) == 1.5 - 2j
    for value in (True, False, np.True_, np.False_):
        assert echo(value, "?") == value


@runs_on(standin="interface")
def test_float16_rounds_as_numpy_does(echo):
    halves = st.floats(-64992, 64992, width=16).map(np.float16)
    midpoints = halves.map(lambda h: (float(h) + float(np.nextafter(h, np.float16(np.inf)))) / 2)

    @given(midpoints, st.sampled_from([1, 1 - 1e-12, 1 + 1e-12]))
    def check(midpoint, nudge):
        assert echo(midpoint * nudge, "f2").tobytes() == np.float16(midpoint * nudge).tobytes()

    check()


@runs_on(standin="dlpack", gpu="dlpack")
def test_bfloat16_rounds_to_nearest_even(kernels, device):
    out = device.array(np.zeros(1, "u2"))
    out.dlpack_type = (4, 16, 1)
    tie = 1 + 2**-8
    bits = {1.0: 0x3F80, tie: 0x3F80, tie + 2**-40: 0x3F81, tie + 2**-7: 0x3F82, -np.inf: 0xFF80}
    for value, expected in bits.items():
        kernels.echo[1, 1](value, out)
        assert device.host(out)[0] == expected, value
    with pytest.raises(OverflowError):
        kernels.echo[1, 1](1e39, out)


@everywhere
def test_times_arrive_in_the_compiled_unit(echo):
    for value in (np.datetime64("2001-02-03T04:05:06.007"), np.datetime64("1960-01-01")):
        assert echo(value, "M8[ms]") == value
    for value in (np.timedelta64(-5, "ms"), np.timedelta64(3, "h")):
        assert echo(value, "m8[ms]") == value
    assert np.isnat(echo(np.datetime64("NaT", "s"), "M8[ms]"))
    for inexact in (np.timedelta64(1, "ns"), np.timedelta64(2**62, "s"), np.timedelta64(1, "M")):
        with pytest.raises((TypeError, OverflowError)):
            echo(inexact, "m8[ms]")


def integers(dtype):
    return st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)


def floats(width):
    return st.floats(width=width, allow_nan=False)


MIXTURES = st.tuples(
    *(integers("i1"), floats(64), integers("u2"), st.builds(complex, floats(32), floats(32))),
    *(st.booleans(), integers("u1"), floats(32), integers("u8"), integers("i4")),
)
STEPS = st.sampled_from([1, 2, 3, -1, -2])
SLICES = st.builds(slice, st.integers(0, 4), st.none(), STEPS)


@everywhere
def test_any_mixture_of_arguments_arrives(kernels, device):
    values = np.arange(35, dtype="i2").reshape(5, 7)
    matrix, reals, whole = map(device.array, (values, np.zeros(4), np.zeros(7, "i8")))

    @settings(max_examples=50)
    @given(MIXTURES, st.tuples(SLICES, SLICES))
    def check(scalars, key):
        a, b, c, d, e, f, g, h, i = scalars
        kernels.mixture[1, 1](a, b, c, d, e, matrix[key], f, g, h, i, reals, whole)
        assert device.host(reals).tolist() == [b, d.real, d.imag, g]
        assert device.host(whole).tolist() == [a, c, e, f, h >> 1, i, values[key][-1, -1]]

    check()


def test_the_driver_gets_exactly_the_bytes_of_numbas_convention(kernels, standin, imitate):
    library = imitate("cupy")
    arrays = [np.zeros((5, 7), "i2"), np.zeros(4), np.zeros(7, "i8")]
    matrix, reals, whole = map(library.array, arrays)

    def packed(formats, *values):
        return [struct.pack(code, value) for code, value in zip(formats, values, strict=True)]

    def array(x):
        words = [0, 0, np.prod(x.shape), x.dtype.itemsize, x.address, *x.shape, *x.strides]
        return packed("q" * len(words), *words)

    @settings(max_examples=50)
    @given(MIXTURES, st.tuples(STEPS, STEPS))
    def check(scalars, steps):
        a, b, c, d, e, f, g, h, i = scalars
        view = matrix[:: steps[0], :: steps[1]]
        standin.forget()
        kernels.mixture[1, 1](a, b, c, d, e, view, f, g, h, i, reals, whole)
        assert standin.launches()[0].parameters == [
            *packed("bdHff?", a, b, c, d.real, d.imag, e),
            *array(view),
            *packed("BfQi", f, g, h, i),
            *array(reals),
            *array(whole),
        ]

    check()
