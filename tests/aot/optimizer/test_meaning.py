"""Optimised kernels behave as under the JIT, whichever variant runs."""

from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).with_name("samples").joinpath("meaning.py").read_text()
POINT = np.dtype([("x", "i8"), ("y", "i8", 3)], align=True)


@pytest.fixture(scope="module")
def module(target):
    return target.build(SOURCE)


@pytest.fixture
def xp(target):
    return target.xp


@pytest.fixture
def variant_of(target):
    """Launches, and says which variant ran."""

    def launch(kernel, shape, *arguments):
        before = target.launches(kernel)
        kernel[shape](*arguments)
        return next(iter(target.launches(kernel) - before))

    return launch


def walked(module, xp, kind, bounds):
    out = xp.zeros(8, "i8")
    module.walk[1, 1](*map(kind, bounds), out)
    count, last, *first = out.tolist()
    return count, last, first[:count]


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_ranges_are_pythons_up_to_the_limits(module, xp, kind):
    top, bottom = int(np.iinfo(kind).max), int(np.iinfo(kind).min)
    for bounds in [
        (0, 10, 3), (10, 0, -3), (5, 5, 1), (5, 0, 1), (0, 5, -1), (-7, 3, 2), (3, -7, -4),
        (top - 5, top, 1), (top - 5, top, 4), (0, top, top - 1), (top, top - 3, -1),
        (bottom + 5, bottom, -1), (bottom + 5, bottom, -4), (bottom, bottom + 3, 2),
        (1, 2**30 - 1, 2**29), (2**30 - 3, 2**30 - 1, 2**30 - 1), (2**30 - 1, 2**30 + 2, 1),
    ]:  # fmt: skip
        values = list(range(*bounds))
        expected = len(values), (values or bounds[:1])[-1], values[:6]
        assert walked(module, xp, kind, bounds) == expected, bounds


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_a_range_whose_length_overflows_is_as_under_the_jit(module, xp, kind):
    top = int(np.iinfo(kind).max)
    assert walked(module, xp, kind, (-top, top, top // 2)) == (0, -top, [])
    assert walked(module, xp, kind, (top, -top, 1)) == (2, -top - 1, [top, -top - 1])


def test_a_step_of_zero_ends_the_thread(module, xp):
    assert walked(module, xp, np.int64, (3, 9, 0)) == (0, 0, [])


def test_an_exhausted_iterator_stays_so_and_zip_takes_one_too_many(module, xp, variant_of):
    out = xp.zeros(4, "i8")
    assert variant_of(module.shared_iterators, (1, 1), 2**29, xp.arange(10, 16), out) == "fast"
    assert out.tolist() == [1 + 14, 15, 0, 13]


@pytest.mark.parametrize(("step", "variant"), [(1, "fast"), (-2, "general")])
def test_every_layout_is_indexed_alike(module, xp, variant_of, step, variant):
    a = xp.arange(6 * abs(step)).reshape(2, -1)[:, ::step]
    f, cube = xp.arange(6).reshape(3, 2).T, xp.arange(24).reshape(2, 3, 4)
    out, table = xp.zeros(4, "i8"), np.arange(6).reshape(2, 3)
    assert variant_of(module.layouts, (1, 1), a, f, cube, out) == variant
    total = sum(
        a[i, j] * f[i, j] * (i + 1) + cube[-1 - i, j, -1] * table[i, -j]
        for i, j in np.ndindex(2, 3)
    )
    assert out.tolist() == [total, *a.strides, a[0, -1] + cube[1, 2, 1] + 17]


@pytest.mark.parametrize(
    ("total", "calls", "variant"), [(4, 5, "fast"), (2, 5, "general"), (4, 4, "general")]
)
def test_overlapping_arguments_see_each_others_stores(
    module, xp, variant_of, total, calls, variant
):
    memory, expected = xp.arange(1, 7), list(range(1, 7))
    for k in range(4):
        expected[total] += expected[k]
        expected[calls] += 1
    views = memory[:4], memory[total : total + 1], memory[calls : calls + 1]
    assert variant_of(module.accumulate, (1, 1), *views) == variant
    assert memory.tolist() == expected


@pytest.mark.parametrize(("name", "threads"), [("across_a_barrier", 256), ("across_a_warp", 32)])
def test_threads_talk_through_global_memory(module, xp, variant_of, name, threads):
    x, board, out = xp.arange(threads), xp.zeros(threads, "i8"), xp.zeros(threads, "i8")
    assert variant_of(getattr(module, name), (1, threads), x, board, out, 3) == "fast"
    assert out.tolist() == (3 * (x + 1)).tolist()


def test_blocks_talk_across_a_fence(module, xp):
    out = xp.zeros(1, "i8")
    module.across_a_fence[500, 1](xp.arange(500), xp.zeros(500, "i8"), xp.zeros(1, "i8"), out)
    assert out.tolist() == [sum(range(500))]


def test_threads_talk_through_private_shared_arrays(module, xp):
    out = xp.zeros(32, "i8")
    module.through_shared_memory[1, 32](xp.arange(32), out)
    assert out.tolist() == list(range(2, 34))


def test_floats_are_added_in_order(module, xp):
    x = (np.random.default_rng(0).standard_normal(1001) * 10.0 ** (np.arange(1001) % 7)).astype(
        "f4"
    )
    out = xp.zeros(1, "f4")
    module.ordered_sum[1, 1](xp.asarray(x), out)
    assert out.tolist() == [x.cumsum()[-1]]


@pytest.mark.parametrize("seed", [0, 12345, 2**30 - 1, -5, 2**62])
def test_integers_wrap_around(module, xp, seed):
    out, i = xp.zeros(9, "i8"), np.arange(9)
    module.hashes[1, 1](seed, out)
    mixed = (seed + i) * 6364136223846793005
    assert out.tolist() == (mixed // 7 + mixed % 5 + (i * 2**30).astype("i4")).tolist()


@pytest.mark.parametrize("n", [3, 2**16, 2**28, -40])
def test_products_of_small_numbers_may_be_large(module, xp, n):
    out = xp.zeros(20, "i8")
    module.products[2, 4](n, out)
    assert out.tolist() == [i * n * n // (20 + n) + i * n for i in range(20)]


@pytest.mark.parametrize(("skip", "variant"), [(0, "fast"), (1, "general")])
def test_wide_loads_need_aligned_arrays(module, xp, variant_of, skip, variant):
    flat, out = xp.arange(9, dtype="f4")[skip:], xp.ones(4, "c8")
    assert variant_of(module.pairs, (1, 4), flat, out) == variant
    assert out.tolist() == [complex(1 + skip + 2 * i, skip + 2 * i + 1) for i in range(4)]


def test_an_array_past_the_bound_takes_the_general_variant(module, variant_of):
    huge, points = np.broadcast_to(np.array([7]), 2**33), np.zeros(2, POINT)
    assert variant_of(module.nested, (1, 1), (huge, 2), None, points) == "general"
    assert points["y"].tolist() == [[0, 0, 7]] * 2


@pytest.mark.parametrize("extra", [None, np.array([8, 9])])
def test_conditions_reach_into_tuples_and_optionals(module, variant_of, extra):
    points = np.zeros(2, POINT)
    points["x"] = 10, 20
    assert variant_of(module.nested, (1, 1), (np.arange(3), 2), extra, points) == "fast"
    first = [0, 0] if extra is None else extra
    assert points["y"].tolist() == [[first[0], 0, 12], [first[1], 0, 21]]


def test_nothing_is_proved_from_a_shift_past_the_width(target, module, xp):
    if target.architecture != "cpu":
        pytest.skip("NVVM may draw its own conclusions, as it does under the JIT")
    memory = xp.zeros(4, "i8")
    module.shifts[1, 1](64, memory[1:])
    assert memory.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("n", [4, 5])
def test_a_zip_may_take_twice_from_one_iterator(module, xp, n):
    out = xp.zeros(4, "i8")
    module.in_pairs[1, 1](xp.asarray([1, 2, 3, 4, 5, 6, 0, 0])[:n], out)
    assert out.tolist() == [1 * 2 + 3 * 4, 2 * 3, 2 * 3, 2 * 3]


def test_dynamic_shared_arrays_overlap(module, xp):
    memory = xp.zeros(4, "i8")
    module.dynamic_arrays[1, 1, 0, 8](memory[1:])
    assert memory.tolist() == [0, (6 - 2**32) // 4, 0, 7]
