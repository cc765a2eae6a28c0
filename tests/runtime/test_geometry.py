"""Grids, blocks and shared memory: given, chosen by occupancy, and past their limits."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.devices import everywhere, runs_on, with_a_driver
from support.variants import unmapped

MULTIPROCESSORS, MAX_SHARED_OPT_IN, COOPERATIVE_LAUNCH = 16, 97, 95


def covered(kernels, device, extents, launch=None):
    """How often each point is visited, and the grid and block that the kernel saw."""
    visits, shape = device.array(np.zeros(extents[::-1], "i4")), device.array(np.zeros(6, "i8"))
    (launch or kernels.cover)(*extents, visits, shape)
    shape = tuple(device.host(shape).tolist())
    return device.host(visits), shape[:3], shape[3:]


@everywhere
def test_an_explicit_launch_is_never_resized(kernels, device):
    given_and_seen = [
        ((3, 33), ((3, 1, 1), (33, 1, 1))),
        (((2, 3), (4, 5)), ((2, 3, 1), (4, 5, 1))),
        (([1, 2, 3], [4, 5, 6]), ((1, 2, 3), (4, 5, 6))),
        (((np.int64(2),), np.uint8(7)), ((2, 1, 1), (7, 1, 1))),
    ]
    for shape, seen in given_and_seen:
        assert covered(kernels, device, (1, 1, 1), kernels.cover[shape])[1:] == seen
    _, grid, block = covered(kernels, device, (1, 1, 1), kernels.cover.forall(100, 32))
    assert (grid, block) == ((4, 1, 1), (32, 1, 1))


@everywhere
def test_over_covers_each_point_once_with_x_widest(kernels, device):
    for extents in [(1, 1, 1), (1500, 1, 1), (33, 17, 9), (1, 1, 70), (2, 50, 1)]:
        visits, grid, block = covered(kernels, device, extents)
        assert (visits == 1).all()
        assert grid == tuple(-(-n // size) for n, size in zip(extents, block, strict=True))
    block = covered(kernels, device, (33, 17, 9))[2]
    assert block[0] >= max(block[1:])
    with pytest.raises(ValueError, match="nx"):
        kernels.cover(-1, 1, 1, device.array(np.zeros((1, 1, 1), "i4")), np.zeros(6, "i8"))


def test_any_extents_are_covered_within_the_limits_or_refused(kernels, standin, imitate):
    visits, shape = map(imitate("cupy").array, (np.zeros((1, 1, 1), "i4"), np.zeros(6, "i8")))
    cover = unmapped(kernels.cover)

    @settings(max_examples=150)
    @given(st.tuples(*[st.integers(1, 70_000) | st.integers(1, 2**63 - 1)] * 3))
    def check(extents):
        standin.forget()
        try:
            cover(*extents, visits, shape)
        except ValueError:
            assert extents[0] >= 2**31 or max(extents[1:]) > 65535
        else:
            (launch,) = standin.launches()
            for extent, blocks, threads in zip(extents, launch.grid, launch.block, strict=True):
                assert (blocks - 1) * threads < extent <= blocks * threads

    check()


@everywhere
def test_a_declared_block_is_used_and_no_other_is_allowed(kernels, device):
    shape = device.array(np.zeros(4, "i8"))
    kernels.tiled(33, 5, shape)
    assert device.host(shape).tolist() == [3, 2, 16, 4]
    kernels.tiled[1, (16, 4)](0, 0, shape)
    with pytest.raises(ValueError, match=r"16.*4"):
        kernels.tiled[1, (4, 16)](0, 0, shape)


@everywhere
def test_a_call_without_over_says_how_to_launch(kernels, device):
    with pytest.raises(ValueError, match=r"(?s)(?=.*forall)(?=.*over)"):
        kernels.bounded(device.array(np.zeros(1, "i8")))


@everywhere
def test_case_11_a_grid_or_block_past_a_limit_is_refused_before_it_is_narrowed(kernels, device):
    out = device.array(np.zeros(1, "i4"))
    grids = [2**32 + 1, 2**31, 2**64 + 1, (1, 65536), (1, 1, 65536), (1, 2**32 + 1), -1]
    blocks = [1025, 2**32 + 1, (32, 33), (1, 1, 65), (65536, 65536), (2**16, 2**16, 2**32), 0, -1]
    shapes = [(grid, 1) for grid in grids] + [(1, block) for block in blocks]
    for shape in [*shapes, (1, 1, 0, 2**32 + 1), (1, 1, 0, -1)]:
        with pytest.raises((ValueError, OverflowError), match=r"grid|block|shared"):
            kernels.echo[shape](1, out)
    for count in (-1, 2**42, 2**63 - 1, 2**64 + 1):
        with pytest.raises((ValueError, OverflowError)):
            kernels.echo.forall(count)(1, out)
    for shape in [1, (1,), (1, 1, 0, 0, 0), (1.0, 1), (1, None), ((), 1), ((1, 1, 1, 1), 1)]:
        with pytest.raises((TypeError, ValueError)):
            kernels.echo[shape](1, out)
    assert device.host(out)[0] == 0


def test_case_11_the_largest_grid_is_passed_whole(kernels, standin):
    kernels.idle[(2**31 - 1, 65535, 65535), (4, 4, 64)]()
    kernels.idle.forall(2**33 + 1, 256)()
    grids = [launch.grid for launch in standin.launches()]
    assert grids == [(2**31 - 1, 65535, 65535), (2**25 + 1, 1, 1)]


def test_the_block_comes_from_occupancy_and_is_cached(kernels, standin, imitate):
    x = imitate("torch").array(np.zeros(4))
    for _ in range(3):
        for shared in (0, 100_000):
            kernels.heavy.forall(10**7, sharedmem=shared)(x, x)
    queries = standin.calls("cuOccupancyMaxPotentialBlockSize")
    assert [query.shared for query in queries] == [0, 100_000]
    for launch, query in zip(standin.launches(), queries * 3, strict=True):
        assert (launch.entry, launch.block) == (query.entry, (query.block, 1, 1))
        assert launch.grid == (-(-(10**7) // query.block), 1, 1)


def test_a_large_launch_gets_small_blocks_unless_they_share_memory(kernels, standin):
    for count, shared in [(10**6, 0), (1000, 0), (10**6, 64), (10**6, 0), (2**40, 0)]:
        kernels.idle.forall(count, sharedmem=shared)()
    assert [launch.block[0] for launch in standin.launches()] == [256, 1024, 1024, 256, 1024]
    assert kernels.idle.info()[0]["block"] == (256, 1, 1)


def test_counted_blocks_have_one_size_however_many_they_are(kernels, standin, imitate):
    entry = unmapped(kernels.cover)._entry
    kernel = type(kernels.cover)(kernels.cover._module, entry | {"over": [], "grid": entry["over"]})
    visits, shape = map(imitate("torch").array, (np.zeros((1, 1, 1), "i4"), np.zeros(6, "i8")))
    for count in 2, 5000:
        kernel(count, 1, 1, visits, shape)
    assert [launch.block for launch in standin.launches()] == [(1024, 1, 1)] * 2


def test_a_repeated_launch_makes_two_driver_calls(kernels, standin, imitate):
    standin.select()
    x = imitate("torch").array(np.zeros(4))
    kernels.axpy(1.0, x, x)
    standin.forget()
    kernels.axpy(1.0, x, x)
    assert [call.name for call in standin.calls()] == ["cuCtxGetId", "cuLaunchKernel"]


@with_a_driver
def test_case_22_a_register_heavy_kernel_gets_a_block_that_fits(kernels, device):
    (info,) = kernels.heavy.info()
    assert info["registers"] > 64 and info["block"][0] <= info["max_threads"] < 1024
    x, out = device.array(np.array([0.5])), device.array(np.zeros(1100))
    kernels.heavy(x, out)
    assert (device.host(out) == sum(k / 2 + 1 for k in range(48))).all()
    kernels.heavy.forall(1100)(x, out)
    with pytest.raises(ValueError, match=r"(?s)(?=.*1,?024)(?=.*register)"):
        kernels.heavy[1, 1024](x, out)


@everywhere
def test_case_22_launch_bounds_limit_the_block(kernels, device):
    threads = device.array(np.zeros(1, "i8"))
    kernels.bounded.forall(1000)(threads)
    assert 0 < device.host(threads)[0] <= 128
    with pytest.raises(ValueError, match="128"):
        kernels.bounded[1, 129](threads)


@everywhere
def test_case_22_shared_memory_is_opted_into_up_to_the_limit(kernels, device):
    total = 227 * 1024 if device.kind == "cpu" else device.driver.attribute(MAX_SHARED_OPT_IN)
    limit = total - 1024  # the kernel's static share
    for size in (16, 47 * 1024 + 1, 48 * 1024 + 1, limit, 16, 60_000):
        for launch in (kernels.use_shared[1, 1, 0, size], kernels.use_shared.forall(1, 1, 0, size)):
            out = device.array(np.zeros(2, "i8"))
            launch(out)
            assert device.host(out).tolist() == [size, 7]
    for launch in (
        kernels.use_shared[1, 1, 0, limit + 1],
        kernels.use_shared.forall(1, 0, 0, total),
    ):
        with pytest.raises(ValueError, match=f"{limit}|{limit:,}|{total}|{total:,}"):
            launch(out)


@runs_on(cpu="numpy", gpu="torch")
def test_case_23_grid_sync_works_however_large_the_problem(kernels, device):
    x, out = (device.array(np.zeros(10**6, "i8")) for _ in range(2))
    kernels.reverse(x, out)
    assert (device.host(out) == np.arange(10**6)[::-1]).all()


def test_case_22_an_automatic_cooperative_grid_is_held_to_what_fits(kernels, standin, imitate):
    standin.set_attribute(MULTIPROCESSORS, 3)
    x = imitate("cupy").array(np.zeros(10**5, "i8"))
    kernels.reverse(x, x)
    kernels.reverse.forall(10**9)(x, x)
    kernels.reverse.forall(10**9, 64, 0, 200_000)(x, x)
    kernels.reverse.forall(5)(x, x)
    first, second, one_each, small = standin.launches()
    assert first.cooperative and first.grid == second.grid and first.grid[0] % 3 == 0
    assert math.prod(first.grid + first.block) <= 3 * 2048
    assert (one_each.grid, small.grid) == ((3, 1, 1), (1, 1, 1))


@everywhere
def test_case_22_an_oversized_cooperative_grid_is_refused(kernels, device):
    x = device.array(np.zeros(4, "i8"))
    with pytest.raises(ValueError, match=r"cooperative|resident|at once"):
        kernels.reverse[10**6, 256](x, x)


def test_a_device_without_cooperative_launch_says_so(kernels, standin, imitate):
    standin.set_attribute(COOPERATIVE_LAUNCH, 0)
    x = imitate("cupy").array(np.zeros(4, "i8"))
    with pytest.raises((ValueError, kernels.cuda.CudaError), match=r"(?i)cooperative"):
        kernels.reverse(x, x)


@runs_on(standin="torch numpy", cpu="numpy", gpu="torch numpy")
def test_case_23_a_debug_kernel_raises_with_the_threads_position(kernels, device):
    values = np.full(40, 5, "i4")
    values[37] = -1
    with pytest.raises(ValueError, match=r"tid=\[0, 0, 5\] ctaid=\[0, 0, 2\]: negative input"):
        kernels.checked[3, 16](device.array(values))
    x = device.array(np.abs(values))
    kernels.checked(x)
    assert device.host(x)[35:].tolist() == [20, 20, 100, 20, 20]


@runs_on(cpu="numpy", gpu="cupy")
def test_case_23_a_debug_kernel_checks_division(kernels, device):
    with pytest.raises(ZeroDivisionError):
        kernels.checked(device.array(np.zeros(1, "i4")))


def test_the_preferred_shared_memory_carveout_reaches_the_driver(kernels, standin, imitate):
    kernels.bounded[1, 1](imitate("cupy").array(np.zeros(1, "i8")))
    kernels.idle[1, 1]()
    assert [launch.carveout for launch in standin.launches()] == [25, -1]
