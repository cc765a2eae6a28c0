"""Shuffles, barriers, atomics, random numbers and printing, on the types that Numba gets wrong."""

import ctypes
import math
from pathlib import Path

import numpy as np
import pytest

LANES = np.arange(32)


@pytest.fixture
def kernels(build):
    return build("intrinsics", Path(__file__).with_name("intrinsic_kernels.py").read_text())


def test_a_shuffle_moves_any_number(kernels):
    noise = np.random.default_rng(0).integers(0, 256, 32 * 16, "u1")
    sources = [LANES * 0 + 5, np.maximum(LANES - 1, 0), LANES + 2 * (LANES < 30), LANES ^ 3]
    for kind in ("?", "i1", "u2", "u4", "u8", "f2", "c8", "c16"):
        x = (noise > 127 if kind == "?" else noise.view(kind))[:32]
        out = np.zeros((4, 32), kind)
        kernels.shuffles[1, 32](x, out)
        assert out.tobytes() == x[sources].tobytes(), kind


def test_predicates_and_matches_see_all_bits(kernels):
    out = np.zeros(7, "i8")
    kernels.predicates[1, 32]((LANES - 20) << 32, out)
    assert out.tolist() == [11, 31, 31, 1, 1, 2, 0]


@pytest.mark.parametrize("kind", ["f2", "f4", "i2", "u2", "bfloat16"])
def test_atomics(kernels, kind):
    kernel = kernels.bfloat16_atomics if kind == "bfloat16" else kernels.atomics
    kind = kind.replace("bfloat16", "f4")
    x = np.random.default_rng(0).integers(1, 6, 64).astype(kind)
    cells, old = np.array([[0, 250, 0, 9, 9, 0]], kind), np.zeros((64, 6))
    if kind[0] == "f":
        cells[0, 5] = math.nan
    kernel[1, 64](cells, x, old)
    total = int(x.sum())
    assert cells[0, [0, 1, 2, 3, 5]].tolist() == [total, 250 - total, 5, 1, 5]
    # Each thread gets what the one before it left, so only the first sees the starting value.
    assert sorted([*old[:, 0], total]) == sorted([0, *(old[:, 0] + x)])
    assert sorted([*old[:, 4], cells[0, 4]]) == sorted([9, *x])
    assert [(old[:, 2] == 0).sum(), (old[:, 3] == 9).sum()] == [1, 1]


def test_random_numbers_stay_in_their_ranges(kernels):
    # A draw is the sum of its state's two halves.
    rows = [(2**64 - 1, 0), (2**62 + 2**50, 0), (1, 2**64 - 1), (1, 2**64 - 1)]
    states, out = np.array(rows, np.dtype([("s0", "u8"), ("s1", "u8")], align=True)), np.zeros(4)
    kernels.draws[1, 1](states, out)
    assert out[:2].tolist() == [1 - 2.0**-24, 0.25 + 2.0**-14]
    assert (abs(out[2:]) < 9).all()


def test_print_takes_any_number_of_values(kernels, capfd):
    kernels.prints[1, 1](np.array([1.5], "f2"))
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == f"100% {tuple(range(100, 170))} True 1.500000\n"


def test_a_helper_that_numba_compiled_at_import_is_corrected_too(kernels):
    x = np.array([2**20 + 1])
    kernels.shares_a_helper[1, 1](x)
    assert x[0] == (2**20 + 1) ** 3


def test_bfloat16_serves_in_the_methods_of_numbers_and_arrays(kernels):
    out = np.array([2.5, 9, 0], "f4")
    kernels.bfloat16_arrays[1, 1](out)
    assert out.tolist() == [3.5, 7.25, 3.5]
