"""Compiled `cuda.reduce`, and `reduce` of a ufunc."""

import numpy as np
import pytest

SIZES = [1, 2, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 2048, 2049, 4097, 70_001]


@pytest.mark.parametrize("size", SIZES)
def test_every_element_counts_once(f, size):
    x = np.random.default_rng(size).integers(1, 2**40, size)
    result = f.total(x, init=7)
    assert (type(result), result) == (np.int64, x.sum() + 7)
    assert f.total(x[::-3]) == x[::-3].sum()
    small = (x % 1000).astype("i4")
    assert f.add.reduce(small) == small.sum()
    halves = np.zeros(size, "f2")
    halves[[0, size // 2, -1]] = 1
    assert f.add.reduce(halves) == halves.sum()


def test_more_tiles_than_blocks(f):
    x = np.arange(4096 * 1024 + 3 * 1024 + 5)
    assert f.total(x) == x.sum()


def test_floats_repeat_exactly_whatever_the_layout(f):
    x = np.random.default_rng(0).random(50_000, "f4")
    spaced, shifted = np.empty(100_000, "f4")[::2], np.empty(50_001, "f4")[1:]
    spaced[:] = shifted[:] = x
    assert f.total(x) == f.total(spaced) == f.total(shifted)
    assert f.total(x) == pytest.approx(x.sum(dtype="f8"), rel=1e-6)


def test_numbas_arguments(f):
    x, res = np.arange(10), np.full(3, -1)
    assert [f.total(x, size) for size in (4, 0, -1, 99)] == [6, 0, 36, 45]
    assert f.total(x[:0], init=3.0) == 3
    assert f.total(x, res=res, init=5) is None
    assert res.tolist() == [50, -1, -1]
    assert f.total(x, out=x) is x
    assert x[0] == 45
    assert f.total(f.cuda.to_device(np.ones(5000, "f4"))) == np.float32(5000)
    assert f.add.reduce(np.ones(0, "f4")) == 0


def test_undeclared_types_are_the_usual_ones_that_compile(f):
    assert [text.split()[-1] for text in f.either.signatures] == ["int32", "int64"]
    assert f.either(np.int32([1, 4, 4]), init=16) == 21


@pytest.mark.parametrize(
    ("array", "keywords", "error", "text"),
    [
        (np.ones(3), {}, TypeError, "'arr' is an array of float64"),
        (np.ones((2, 2), "f4"), {}, TypeError, r"'arr' has shape \(2, 2\)"),
        ([1, 2], {}, TypeError, "'arr' is a list"),
        (np.arange(3), {"res": np.ones(1)}, TypeError, "'res' is an array of float64"),
        (np.arange(3), {"res": np.arange(0)}, ValueError, "'res' is empty"),
        (np.arange(3), {"size": 1.5}, TypeError, "'size'"),
        (np.arange(3), {"init": 1.5}, TypeError, "'init'"),
        (np.arange(3), {"init": 2**70}, OverflowError, "'init'"),
    ],
)
def test_mistakes_name_the_argument(on_cpu, array, keywords, error, text):
    with pytest.raises(error, match=text):
        on_cpu.total(array, **keywords)


def test_only_a_function_of_two_like_values_reduces(on_cpu):
    with pytest.raises(TypeError, match="two arguments and result have one type"):
        on_cpu.scaled.reduce(np.ones(3, "c8"))
