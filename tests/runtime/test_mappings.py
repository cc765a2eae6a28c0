"""Variants with their own geometry and architectures, put into a kernel's entry by hand."""

import copy
import itertools
import warnings

import numpy as np
import pytest

from cubinet._model import offsets
from support.devices import everywhere, runs_on

SWAPPED = {"block": [8, 2, 1], "axes": [1, 0, 2], "work": [1, 4, 1]}


def mapped(kernels, mapping, architectures=None, **changes):
    variant = copy.deepcopy(kernels.visit_mapped._entry["signatures"][0]["variants"][-1])
    if architectures is not None:
        variant["images"] = [i for i in variant["images"] if i["architecture"] in architectures]
    own = offsets.of_asked_launch(kernels.visit._entry["signatures"][0]["parameters"])
    added = {"conditions": [{"kind": "mapped"}], "mapping": mapping, "parameters": own}
    return variant | {"name": "mapped"} | added | changes


def visit_with(kernels, *variants):
    """`visit`, with these variants before its general one."""
    entry = copy.deepcopy(kernels.visit._entry)
    entry["signatures"][0]["variants"][:-1] = variants
    return type(kernels.visit)(kernels.visit._module, entry)


def run(launch, device, mapping, shape=(7, 12, 20)):
    seen = device.array(np.zeros(shape, "i8"))
    launch(seen, device.array(np.array([*np.argsort(mapping["axes"]), *mapping["work"]], "i8")))
    return device.host(seen)


def launches(kernel):
    return [variant["launches"] for variant in kernel.info()[0]["variants"]]


@everywhere
@pytest.mark.parametrize("work", [[1, 1, 1], [4, 3, 2]], ids=str)
def test_exactly_the_threads_that_were_asked_for_run(kernels, device, work):
    asked = [(1, 1), (3, 5), ((3, 2), (7, 3)), ((2, 3, 2), (3, 1, 3))]
    expected = [run(kernels.visit[each], device, SWAPPED) for each in asked]
    assert [np.count_nonzero(each) for each in expected] == [1, 15, 120, 108]
    for axes in itertools.permutations(range(3)):
        mapping = {"block": [4, 3, 2], "axes": list(axes), "work": work}
        kernel = visit_with(kernels, mapped(kernels, mapping))
        for each, wanted in zip(asked, expected, strict=True):
            assert (run(kernel[each], device, mapping) == wanted).all()
        assert launches(kernel) == [len(asked), 0]


@everywhere
def test_the_asked_block_has_the_general_limit_and_the_real_one_its_own(kernels, device):
    kernel = visit_with(kernels, mapped(kernels, SWAPPED))
    assert np.count_nonzero(run(kernel[1, 1024], device, SWAPPED, (1, 1, 2000))) == 1024
    assert run(kernel.forall(150), device, SWAPPED, (1, 1, 150)).all()
    assert launches(kernel) == [2, 0]
    assert kernel.info()[0]["variants"][0]["mapping"] == SWAPPED

    kernel = visit_with(kernels, mapped(kernels, SWAPPED | {"block": [128, 1, 1]}))
    assert np.count_nonzero(run(kernel[3, 5], device, SWAPPED)) == 15
    assert launches(kernel) == [0, 1]


def test_the_real_grid_is_the_smallest_and_gives_way_past_the_limit(kernels, standin, imitate):
    kernel, library = visit_with(kernels, mapped(kernels, SWAPPED)), imitate("cupy")
    for asked in ((10, 5), (16, 3)), (65535, 8), (65536, 8):
        run(kernel[asked], library, SWAPPED)
    first, tallest, too_tall = standin.launches()
    assert (first.grid, first.block) == ((2, 20, 1), (8, 2, 1))
    assert first.words[-6:] == [10, 5, 1, 16, 3, 1]
    assert tallest.grid == (1, 65535, 1)
    assert (too_tall.grid, too_tall.block) == ((65536, 1, 1), (8, 1, 1))
    assert launches(kernel) == [2, 1]


@runs_on(standin="interface", cpu="numpy", gpu="interface")
def test_variants_give_way_until_one_has_an_image_and_its_conditions_hold(kernels, device):
    kernel = visit_with(
        kernels,
        mapped(kernels, SWAPPED, [], entry="absent"),
        mapped(kernels, SWAPPED, conditions=[{"kind": "from_the_future"}]),
        mapped(kernels, SWAPPED),
    )
    assert np.count_nonzero(run(kernel[3, 5], device, SWAPPED)) == 15
    assert launches(kernel) == [0, 0, 1, 0]
    assert kernel.info()[0]["variants"][0]["image"] is None


@pytest.mark.parametrize("architectures", [["sm_80"], ["sm_80", "compute_75"]], ids=" ".join)
def test_each_gpu_has_its_own_choice_and_compiles_no_ptx_for_it(kernels, standin, architectures):
    standin.set_capability(8, 0, device=1)
    kernel = visit_with(kernels, mapped(kernels, SWAPPED, architectures))
    with warnings.catch_warnings(action="error"):
        for ordinal in 0, 1, 0:
            standin.select(ordinal)
            kernel[3, 5](np.zeros((1, 1, 1), "i8"), np.zeros(6, "i8"))
    assert [launch.block for launch in standin.launches()] == [(5, 1, 1), (8, 2, 1), (5, 1, 1)]
    assert len(standin.calls("cuLibraryLoadData")) == 2


def taken(kernel, standin, imitate, asked):
    """Whether each of these launches went to the mapping. The stand-in has 132 multiprocessors."""
    arrays = [imitate("cupy").array(np.zeros(shape, "i8")) for shape in ((1, 1, 1), 6)]
    for grid, block in asked:
        kernel[grid, block](*arrays)
    return [launch.block == (8, 2, 1) for launch in standin.launches()]


def test_a_launch_must_fill_the_gpu_and_the_real_blocks(kernels, standin, imitate):
    conditions = [{"kind": "fills", "value": 256}, {"kind": "mapped"}]
    kernel = visit_with(kernels, mapped(kernels, SWAPPED, conditions=conditions))
    assert taken(kernel, standin, imitate, [((131, 1), (16, 16))]) == [False]
    assert len(standin.calls("cuLibraryLoadData")) == 1
    asked = [((132, 1), (16, 16)), ((999, 1), (16, 6)), ((999, 1), (16, 5)), (999, 256)]
    assert taken(kernel, standin, imitate, asked)[1:] == [True, True, False, False]


@pytest.mark.parametrize(
    "condition", [{"kind": "busy", "value": 3}, {"kind": "crowded", "place": [1], "value": 66}]
)
def test_a_condition_may_count_the_threads(kernels, standin, imitate, condition):
    kernel = visit_with(kernels, mapped(kernels, SWAPPED, conditions=[condition]))
    assert taken(kernel, standin, imitate, [(5, 79), (6, 66), ((2, 3), (6, 11))]) == [0, 1, 1]


def test_an_uneven_extent_must_be_longer_than_an_even_one(kernels, standin, imitate):
    conditions = [{"kind": "long", "place": [0], "axis": 2, "value": 4}]
    kernel = visit_with(kernels, mapped(kernels, SWAPPED, conditions=conditions))
    lengths = {12: False, 16: True, 50: False, 52: True, 63: False, 65: True}
    for length in lengths:
        kernel[1, 1](*(imitate("cupy").array(np.zeros(n, "i8")) for n in ((1, 1, length), 6)))
    assert [launch.block == (8, 2, 1) for launch in standin.launches()] == [*lengths.values()]


def test_a_block_that_is_good_already_is_kept(kernels, standin, imitate):
    conditions = [{"kind": "warp_shape", "value": 1 << 6 * 4 + 1 | 1 << 6 * 5 | 1 << 36}]
    conditions.append({"kind": "mapped"})
    kernel = visit_with(kernels, mapped(kernels, SWAPPED, conditions=conditions))
    blocks = {(16, 16): True, (24, 8): True, (128, 1): True, (1, 32): True, (2, 8): True}
    blocks |= {(1, 128): False, (8, 8): False, (16, 1, 4): False}
    assert taken(kernel, standin, imitate, [(2, block) for block in blocks]) == [*blocks.values()]


@everywhere
def test_a_mapping_leaves_the_automatic_block_as_it_was(kernels, device):
    kernel = visit_with(kernels, mapped(kernels, SWAPPED))
    expected = run(kernels.visit.forall(1500), device, SWAPPED, (1, 1, 2100))
    assert (run(kernel.forall(1500), device, SWAPPED, (1, 1, 2100)) == expected).all()
    assert launches(kernel) == [1, 0]
