"""axpy, reductions, the scan and the histogram against NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SIZES = [0, 1, 31, 33, 256, 1023, 1024, 1025, 2048, 70_001]


def whole_numbers(rng, size, dtype):
    """Values whose sums are exact in any order."""
    bound = 2**40 if dtype.kind == "i" else 8
    return rng.integers(-bound, bound, size, endpoint=True).astype(dtype)


def test_axpy(kernels, on, real, rng):
    for size in SIZES:
        x, y = rng.random((2, size), real)
        result = on.put(y)
        kernels.axpy(2.5, on.put(x), result)
        assert_allclose(on.get(result), 2.5 * x + y, rtol=2 * np.finfo(real).eps)


def test_sum(kernels, on, number, rng):
    for size in SIZES:
        x = whole_numbers(rng, size, number)
        total = kernels.sum(on.put(x))
        assert total == x.sum()
        assert type(total) is (int if number.kind == "i" else float)


def test_sum_adds_float32_in_double_precision(kernels, on, rng):
    x = rng.random(70_001, np.float32)
    assert kernels.sum(on.put(x)) == pytest.approx(math.fsum(x), rel=1e-14)


def test_sum_of_integers_wraps_as_numpy_does(kernels, on):
    x = np.full(5000, 2**62 + 1)
    assert kernels.sum(on.put(x)) == x.sum()


def test_min_and_max(kernels, on, number, rng):
    for size in SIZES[1:]:
        x = (1 + rng.permutation(size)).astype(number)  # of one sign, so a stray zero would show
        assert (kernels.min(on.put(x)), kernels.max(on.put(x))) == (1, size)
        assert (kernels.min(on.put(-x)), kernels.max(on.put(-x))) == (-size, -1)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_reductions_of_values_that_are_not_finite(kernels, on, real, rng, special):
    for position in (0, 17, 300, 8999):
        x = whole_numbers(rng, 9000, real)
        x[position] = special
        results = [reduce(on.put(x)) for reduce in (kernels.sum, kernels.min, kernels.max)]
        assert_array_equal(results, [x.sum(), x.min(), x.max()])


def test_an_empty_vector_has_no_min_or_max(kernels):
    for reduce in (kernels.min, kernels.max):
        with pytest.raises(ValueError, match="'x' is empty"):
            reduce(np.empty(0))


def test_cumsum(kernels, on, number, rng):
    for size in SIZES:
        x = whole_numbers(rng, size, number)
        given, out = on.put(x), on.put(np.ones_like(x))
        kernels.cumsum(given, out)
        assert_array_equal(on.get(out), np.cumsum(x))
        assert_array_equal(on.get(given), x)


def test_cumsum_in_place_through_three_levels(kernels, on, rng):
    x = whole_numbers(rng, 1024**2 + 2 * 1024 + 5, np.dtype("int64"))
    out = on.put(x)
    kernels.cumsum(out, out)
    assert_array_equal(on.get(out), np.cumsum(x))


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_cumsum_is_finite_up_to_a_value_that_is_not(kernels, on, real, special):
    x = np.ones(3000, real)
    x[1500] = special
    out = on.put(x)
    kernels.cumsum(on.put(x), out)
    assert_array_equal(on.get(out), np.cumsum(x))


def test_cumsum_refuses_an_output_of_another_length(kernels, on):
    with pytest.raises(ValueError, match="'out'"):
        kernels.cumsum(on.put(np.ones(5)), on.put(np.ones(4)))


def test_histogram(kernels, on, real, rng):
    for size in SIZES:
        x = rng.standard_normal(size, real)
        counts = on.put(np.full(37, 5))
        kernels.histogram(on.put(x), -2, 1.5, counts)
        assert_array_equal(on.get(counts), 5 + np.histogram(x, 37, (-2, 1.5))[0])


@pytest.mark.parametrize("bins", [1, 10, 4096, 4097])  # the last is too many for shared memory
def test_histogram_at_the_edges_of_bins(kernels, on, real, bins):
    span = (-0.3, 2.9)
    edges = np.linspace(*span, bins + 1, dtype=real)
    around = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
    x = np.concatenate([edges, edges, *around, [np.nan, np.inf, -np.inf]], dtype=real)
    counts = on.put(np.zeros(bins, np.int64))
    kernels.histogram(on.put(x), *span, counts)
    assert_array_equal(on.get(counts), np.histogram(x, bins, span)[0])


@pytest.mark.parametrize("span", [(1, 1), (2, 1), (0, np.inf), (np.nan, 1), (-1e308, 1e308)])
def test_histogram_refuses_a_range_that_has_no_equal_bins(kernels, span):
    with pytest.raises(ValueError, match="range must be finite and rise"):
        kernels.histogram(np.ones(3), *span, np.zeros(4, np.int64))


def test_histogram_refuses_to_have_no_bins(kernels):
    with pytest.raises(ValueError, match="no bins"):
        kernels.histogram(np.ones(3), 0, 1, np.zeros(0, np.int64))


@pytest.mark.parametrize("on", ["torch"], indirect=True)
@pytest.mark.gpu
def test_vectors_of_over_two_billion_elements(kernels, on):
    import torch

    size = 2**31 + 1001
    x = torch.zeros(size, device="cuda")
    x[5], x[-2] = -2, 7
    assert (kernels.sum(x), kernels.min(x), kernels.max(x)) == (5, -2, 7)
    counts = torch.zeros(3, dtype=torch.int64, device="cuda")
    kernels.histogram(x, -6, 9, counts)
    assert counts.tolist() == [1, size - 2, 1]
    kernels.cumsum(x, x)
    kernels.axpy(1, x, x)
    assert x[[4, 5, -3, -2, -1]].tolist() == [0, -4, -4, 10, 10]
