"""Compiled `@vectorize` functions give what NumPy gives."""

import array
import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal


def numbers(shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).integers(-50, 50, shape).astype(dtype)


def same(result, expected):
    assert type(result) is type(expected)
    assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4"])
@pytest.mark.parametrize("size", [0, 1, 255, 1024, 2048, 2049, 10_001])
def test_whole_tiles_remainders_and_misaligned_arrays(f, dtype, size):
    x, y = numbers(size + 1, dtype), numbers(size + 1, dtype, seed=1)
    same(f.add(x[:-1], y[:-1]), x[:-1] + y[:-1])
    same(f.add(x[1:], y[:-1]), x[1:] + y[:-1])
    same(f.add(x, 3), x + 3)
    same(f.add(3, y), 3 + y)


def test_operands_of_different_sizes(f):
    x, enabled = numbers(5000, "i1"), numbers(5000, seed=1) > 0
    same(f.above(x, enabled), enabled & (x > 1))  # the global's value at the decorator
    same(f.above(x, True), x > 1)
    same(f.above(2, enabled), enabled)
    z, factor = (numbers(3000) + 1j * numbers(3000, seed=1)).astype("c8"), numbers(3000, seed=2)
    same(f.scaled(z, factor), z * factor)
    same(f.scaled(1 + 2j, factor), (1 + 2j) * factor)


@st.composite
def views(draw, shape):
    """An array of that shape, with its axes in any order in memory, and any steps."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
    base = numbers([shape[axis] * abs(steps[axis]) for axis in order], seed=draw(st.integers(0, 9)))
    base = np.asarray(base).transpose(np.argsort(order).astype(int))
    return base[(*(slice(None, None, step) for step in steps), ...)]


@settings(max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_shapes_and_strides(f, data):
    shapes = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=3, max_dims=4, min_side=0))
    a, x, y = (data.draw(views(shape)) for shape in shapes.input_shapes)
    expected = np.asarray(a * x + y)
    same(f.axpy(a, x, y), expected)
    out = data.draw(views(shapes.result_shape))
    assert f.axpy(a, x, y, out=out) is out
    same(out, expected)


def test_more_axes_than_one_launch_covers(f):
    x, y = numbers((2, 1, 3, 1, 2, 1, 2, 1, 2)), numbers((2, 1, 2, 1, 3, 1, 2, 1), seed=1)
    same(f.add(x, y), x + y)
    z = numbers([2] * 8)
    expected = z + z.T
    same(f.add(z, z.T, out=z), expected)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize(
    "choose",
    [
        lambda a: (a, a, a),
        lambda a: (a[:-1], a[1:], a[1:]),
        lambda a: (a[1:], a[:-1], a[:-1]),
        lambda a: (a[::-1], a, a),
        lambda a: (a[:1], a, a),
        lambda a: (a[::2], a[: len(a) // 2], a[: len(a) // 2]),
        lambda a: (a.reshape(80, 80).T, a[:80], a.reshape(80, 80)),
    ],
)
def test_an_output_may_overlap_the_inputs(f, choose, dtype):
    ours, numpys = numbers(6400, dtype), numbers(6400, dtype)
    f.add(*choose(ours))
    np.add(*choose(numpys))
    same(ours, numpys)


def test_an_output_takes_part_in_broadcasting_and_leaves_its_gaps(f):
    base = np.zeros((2, 6), "f4")
    f.add(np.arange(3, dtype="f4"), 1, out=(base[:, ::2],))
    assert base.tolist() == [[1, 0, 2, 0, 3, 0]] * 2


def test_arrays_choose_the_signature_and_scalars_adapt(f):
    x = numbers(3)
    assert f.axpy(0.1, x, np.float64(1)).dtype == "f4"
    assert f.axpy(np.float32(2), x.astype("f8"), True).dtype == "f8"
    same(f.axpy(2, 3.0, 1), np.float64(7))
    same(f.axpy(*np.float32([2, 3, 1])), np.float32(7))
    same(f.add(2, 3), np.int32(5))
    same(f.add(2, 0.5), np.float32(2.5))
    same(f.add(2, 3, out=np.empty((), "f2")), np.array(5, "f2"))
    same(f.add(np.array(2, "f4"), 1), np.array(3, "f4"))
    same(f.add([1, 2, 3], x), x + np.float32([1, 2, 3]))
    same(f.add([[1], [2]], (10, 20)), np.int32([[11, 21], [12, 22]]))


def test_a_kept_route_holds_no_value_or_array(f):
    for seed in range(3):
        x = numbers(9, seed=seed)
        same(f.add(x, seed), x + seed)


def test_the_result_is_the_inputs_kind_of_array(f):
    x = numbers((3, 4))
    result = f.add(x, f.cuda.to_device(x[0]))
    assert type(result) is type(f.cuda.device_array(1))
    same(result.copy_to_host(), x + x[0])


@pytest.mark.isolated
def test_another_kind_of_array_gets_one_of_ours_before_cuda_is_imported(on_cpu):
    assert on_cpu.add(array.array("f", [1, 2]), 1).copy_to_host().tolist() == [2, 3]


def test_read_only_inputs_are_taken(f):
    x = np.broadcast_to(numbers(3), (2, 3))
    same(f.add(x, x), x + x)


F4, F8, I4 = (np.ones(4, dtype) for dtype in ("f4", "f8", "i4"))


@pytest.mark.parametrize(
    ("args", "keywords", "error", "text"),
    [
        ((F4, F4[:3]), {}, ValueError, r"'y' has shape \(3,\), which .* \(4,\) of 'x'"),
        ((F4, F4), {"out": F4[:1]}, ValueError, r"'out' has shape \(1,\), but its result"),
        ((F4, F4), {"out": F8}, TypeError, "'out' is an array of float64"),
        ((F4, F4), {"out": [0] * 4}, TypeError, "'out' is of type list"),
        ((F4, F4), {"out": (F4, F4)}, TypeError, "'out' has 2"),
        ((F4, F4, F4), {"out": F4}, TypeError, "both by position and as 'out'"),
        ((F4, F4), {"out": np.broadcast_to(F4, 4)}, ValueError, "'out' .*read-only"),
        ((F8, F4), {}, TypeError, r"'x' is an array of float64(.|\n)*compiled: \(float32, f"),
        ((F4, I4), {}, TypeError, "'y' is an array of int32, .* with the other arguments"),
        ((I4, 0.5), {}, TypeError, "'y' is float64"),
        ((I4, 2**40), {}, OverflowError, "'y'"),
        ((I4, [2**40]), {}, OverflowError, "'y' does not fit int32"),
        ((F4, "one"), {}, TypeError, "'y' is of type str"),
        ((F4, [[1], [1, 2]]), {}, TypeError, "'y' is of type list"),
        ((None, F4), {}, TypeError, "'x' is of type NoneType"),
        ((F4, np.ma.array(F4)), {}, TypeError, "mask"),
        ((F4,), {}, TypeError, "'y' is missing"),
        ((F4,), {"out": F4}, TypeError, "'y' is missing"),
        ((F4,) * 4, {}, TypeError, "4 arguments were given"),
        ((F4,) * 40, {}, TypeError, "40 arguments were given"),
    ],
)
def test_mistakes_name_the_argument(on_cpu, args, keywords, error, text):
    with pytest.raises(error, match=text):
        on_cpu.add(*args, **keywords)


def test_it_describes_itself_and_pickles_by_name(on_cpu):
    add = on_cpu.add
    assert (add.__name__, add.__doc__) == ("add", "The sum of two numbers.")
    assert (add.nin, add.nout, add.identity, add.signature) == (2, 1, 0, None)
    assert add.signatures[0] == "(float32, float32) -> float32"
    assert {row["image"] for row in add.info()} == {"cpu"}
    for each in add, on_cpu.matvec, on_cpu.total:
        assert pickle.loads(pickle.dumps(each)) is each
