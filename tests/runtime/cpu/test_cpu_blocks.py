"""CUDA's model of grids, blocks and memory. On a GPU, the same tests confirm what they expect."""

import threading

import numpy as np
import pytest

pytestmark = [pytest.mark.isolated, pytest.mark.filterwarnings("ignore:.*PTX")]


@pytest.mark.parametrize("name", ["positions", "positions_after_barrier"])
@pytest.mark.parametrize(("grid", "block"), [((3, 2, 4), (5, 3, 7)), ((1, 5, 1), (16, 1, 64))])
def test_every_thread_runs_once_and_knows_its_place(kernels, name, grid, block):
    extent = np.multiply(grid, block)
    out = np.zeros((*extent[::-1], 11), np.int64)
    getattr(kernels, name)[grid, block](out)

    position = np.moveaxis(np.indices(extent[::-1])[::-1], 0, -1)
    lane = (position % block) @ [1, block[0], block[0] * block[1]] % 32
    assert (out[..., 0:3] == position % block).all()
    assert (out[..., 3:6] == position // block).all()
    assert (out[..., 6:9] == extent).all()
    assert (out[..., 9] == lane).all()
    assert (out[..., 10] == (1 << lane) - 1).all()


@pytest.mark.parametrize("block", [1, 33, 1024])
def test_barriers_in_a_device_function_in_a_loop(kernels, block):
    data = np.arange(50.0 * block)
    expected = data.reshape(50, block)[:, ::-1].ravel() + 5
    kernels.reverse[50, block](data, 5)
    assert (data == expected).all()


def test_dynamic_shared_arrays_overlap_each_other_and_no_static_one(kernels):
    out = np.zeros((3 * 40, 3), np.int64)
    kernels.both_kinds_of_shared[3, 40, 0, 160](out)
    block, thread = np.divmod(np.arange(120), 40)
    assert (out[:, 0] == ((thread + 1) % 40 + block).astype(np.float32).view(np.int32)).all()
    assert (out[:, 1] == -1 - thread % 3).all()
    assert (out[:, 2] == 40).all()


def test_local_arrays_belong_to_their_thread_across_a_barrier(kernels):
    out, i = np.zeros(200, np.int64), np.arange(200)
    kernels.local_and_constant[2, 100](out)
    assert (out == np.array([[2, 3, 5], [7, 11, 13]])[i % 2, i % 3] * i).all()


@pytest.mark.parametrize("staying", [96, 64])
def test_count_and_or_cover_the_threads_that_have_not_exited(kernels, staying):
    flags = np.array([np.zeros(96), np.full(96, -7), np.arange(96) % 3, np.arange(96) < 64], "i4")
    out = np.zeros((4, 96, 3), np.int32)
    kernels.barrier_reductions[4, 96](flags.ravel(), out.reshape(-1, 3), staying)
    for given, results in zip(flags[:, :staying], out[:, :staying], strict=True):
        assert (results == [np.count_nonzero(given), given.all(), given.any()]).all()


def test_atomics_lose_no_update_among_parallel_blocks(kernels):
    n = 100 * 257
    i4, u4, u8, f4 = np.zeros(3, "i4"), np.zeros(2, "u4"), np.zeros(4, "u8"), np.zeros(2, "f4")
    i8, f8, tickets = np.array([0, 0, 0, -1]), np.array([0, 0, np.nan]), np.zeros(n, "i4")
    kernels.atomics[100, 257](i4, i8, u4, u8, f4, f8, tickets)

    i = np.arange(n)
    assert (np.sort(tickets) == i).all()
    assert i4.tolist() == [n, n - 101, -100]
    assert i8.tolist() == [-i.sum(), 2**40 - 1, np.bitwise_xor.reduce(i * i), -(2**40)]
    assert u4.tolist() == u8[:2].tolist() == [n % 1000, -n % 1000]
    assert u8[2] + u8[3] == i.sum()
    assert f4.tolist() == [n / 2, n - 1]
    assert f8.tolist() == [i.sum(), -i.sum(), 3]


def test_a_lock_with_fences_protects_plain_memory(kernels):
    total = np.zeros(1, np.int64)
    kernels.under_lock[60, 40](np.zeros(1, np.int32), total)
    assert total[0] == 2400


def test_a_thread_can_poll_for_a_later_warp(kernels):
    out = np.zeros(1, np.int32)
    kernels.wait_for_later_warp[1, 64](out)
    assert out[0] == 7


def test_a_block_can_poll_for_an_earlier_one(kernels):
    chain = np.zeros(101, np.int32)
    chain[0] = 1
    kernels.wait_for_earlier_block[100, 32](chain)
    assert (chain == np.arange(1, 102)).all()


def test_a_long_chain_of_blocks_is_served_oldest_first(on_cpu):
    chain = np.zeros(50_001, np.int32)
    chain[0] = 1
    on_cpu.wait_for_earlier_block[50_000, 32](chain)
    assert chain[-1] == 50_001


@pytest.mark.parametrize("name", ["wait_for_last_thread", "wait_as_a_warp", "wait_as_a_block"])
@pytest.mark.parametrize("blocks", [1, 40])
def test_every_kind_of_polling_loop_makes_way(on_cpu, name, blocks):
    flags = np.zeros(2, np.int32)
    getattr(on_cpu, name)[blocks, 34](flags)
    assert flags[1] == 1


def test_a_local_array_can_be_nearly_as_large_as_a_gpu_allows(on_cpu):
    out = np.zeros(8, np.int64)
    on_cpu.large_local[1, 8](out, 60_000)
    assert (out == (59_999 - np.arange(8)) * np.arange(8)).all()


def test_a_thread_with_a_small_stack_can_launch_that_too(on_cpu):
    out, before = np.zeros(8, np.int64), threading.stack_size(256 * 1024)
    thread = threading.Thread(target=lambda: on_cpu.large_local_on_the_stack[3, 8](out, 60_000))
    thread.start()
    threading.stack_size(before)
    thread.join()
    assert (out == (59_999 - np.arange(8)) * np.arange(8)).all()


def test_a_hand_written_grid_barrier_works_with_more_blocks_than_cores(kernels):
    data, out = np.zeros((2, 70 * 33), np.int64)
    kernels.own_grid_barrier[70, 33](np.zeros(1, np.int32), data, out)
    assert (out == np.arange(70 * 33)[::-1] // 33).all()


def test_grid_sync_orders_all_blocks_and_keeps_their_shared_memory(kernels):
    rows = np.zeros((6, 9 * 50), np.int64)
    rows[0] = np.arange(450) ** 2
    kernels.rotate_across_grid[9, 50](rows)
    assert (rows[1:] == np.roll(rows[:-1], -70, axis=1) + np.arange(450) // 50).all()


def xoroshiro128_plus(first, second):
    def rotate(value, by):
        return (value << by | value >> 64 - by) % 2**64

    while True:
        yield (first + second) % 2**64
        second ^= first
        first, second = rotate(first, 55) ^ second ^ (second << 14) % 2**64, rotate(second, 36)


def test_random_numbers_follow_numbas_generator(kernels):
    seeds = np.random.default_rng(0).integers(1, 2**64, (64, 2), np.uint64)
    states = seeds.copy().view(np.dtype([("s0", "u8"), ("s1", "u8")], align=True)).ravel()
    bits, uniform, normal = np.zeros(64, "i8"), np.zeros(64, "f4"), np.zeros(64)
    kernels.draw[2, 32](states, bits, uniform, normal)

    streams = [xoroshiro128_plus(*seed) for seed in seeds.tolist()]
    drawn = np.array([[next(stream) for stream in streams] for _ in range(4)], np.uint64)
    unit = ((drawn >> 11) / 2**53).astype(np.float32).astype(np.float64)
    assert (bits.view(np.uint64) == drawn[0]).all()
    assert (uniform == unit[1]).all()
    box_muller = np.sqrt(-2 * np.log(unit[2])) * np.cos(2 * np.pi * unit[3])
    np.testing.assert_allclose(normal, box_muller, atol=1e-5)


def test_reshape(kernels):
    data, out = np.arange(24), np.zeros((4, 6), np.int64)
    kernels.reshaped[1, (6, 4)](data, out)
    assert (out == data.reshape(6, 4).T).all()


def test_a_recursive_function_knows_its_thread(kernels):
    out = np.zeros(40, np.int64)
    kernels.recursive[1, 40](out, 3)
    assert (out == 6 * np.arange(40)).all()


def test_temporaries_in_a_long_loop_do_not_fill_the_stack(kernels):
    data = np.array([1, 5], np.float16)
    kernels.flip_half[1, 1](data, 1_000_001)
    assert data[0] == 4


def test_cache_hints_and_fast_math(kernels):
    data, out = np.linspace(0.1, 3, 64, dtype=np.float32), np.zeros(64, np.float32)
    kernels.cached_fast_tanh[2, 32](data, out)
    np.testing.assert_allclose(out, np.tanh(data) / data, rtol=1e-3)
