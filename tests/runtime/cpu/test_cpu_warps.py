"""Warp operations against plain Python. On a GPU, the same tests confirm what they expect."""

import numpy as np
import pytest

pytestmark = [pytest.mark.isolated, pytest.mark.filterwarnings("ignore:.*PTX")]

FULL = 0xFFFFFFFF


def mask_of(lanes):
    return sum(1 << int(lane) for lane in lanes)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize(("threads", "mask"), [(64, FULL), (64, 0x0F0FF0F3), (44, FULL), (7, 0x7F)])
def test_shuffles(kernels, dtype, threads, mask):
    values = (np.arange(1, threads + 1) * -1000.1).astype(dtype)
    for operand in (0, 1, 5, 16, 31, 33):
        out = np.zeros((4, threads), dtype)
        kernels.shuffles[1, threads](values, mask, operand, out)
        for thread in range(threads):
            lane, by = thread % 32, operand % 32
            for result, source in zip(out, (by, lane - by, lane + by, lane ^ by), strict=True):
                source = source if 0 <= source < 32 else lane
                if not mask >> lane & 1:
                    assert result[thread] == 0
                elif mask >> source & 1 and thread - lane + source < threads:
                    assert result[thread] == values[thread - lane + source]


MASKS = {
    "whole warps": np.full(96, FULL),
    "a partial warp": np.full(45, FULL),
    "interleaved groups": np.tile([0x11111111, 0x66666666, 0x66666666, 0x88888888], 24),
    "exited lanes in the mask": np.where(np.arange(96) % 5 == 0, 0, FULL),
}


@pytest.mark.parametrize("case", MASKS)
def test_votes_and_matches(kernels, case):
    masks = MASKS[case].astype(np.uint32)
    mixed = np.random.default_rng(0).integers(0, 3, 32) << 40
    values = np.concatenate([mixed, np.full(32, 9), np.zeros(32, int)])[: masks.size]
    out = np.zeros((7, masks.size), np.uint32)
    kernels.votes_and_matches[1, masks.size](values, masks, out)

    for thread in np.flatnonzero(masks):
        warp = slice(thread // 32 * 32, thread // 32 * 32 + 32)
        lanes = np.flatnonzero(masks[warp] == masks[thread])
        held = values[warp][lanes]
        same = held == values[thread]
        assert out[:, thread].tolist() == [
            held.all(),
            held.any(),
            held.all() or not held.any(),
            mask_of(lanes[held != 0]),
            mask_of(lanes[same]),
            mask_of(lanes) if same.all() else 0,
            same.all(),
        ]


def test_warps_span_rows_and_absent_lanes_read_as_zero(kernels):
    data = np.arange(1, 71)
    expected = np.add.reduceat(data, [0, 32, 64])
    kernels.sum_of_warp[1, (10, 7)](data)
    assert (data[::32] == expected).all()


def test_one_shuffle_joins_lanes_from_two_branches(kernels):
    data = np.arange(32)
    kernels.meet_from_two_branches[1, 32](data)
    assert (data[1::2] == np.arange(0, 32, 2)).all()
    assert (data[::2] == np.arange(1, 32, 2) * 10 + 1).all()


def test_syncwarp_orders_memory_within_its_mask(kernels):
    data = np.arange(32)
    kernels.rotate_through_memory[1, 32](data)
    assert data.tolist() == [*np.roll(range(16), -1), *np.roll(range(16, 32), -2)]


def test_activemask_follows_branches_and_loops(kernels):
    rounds, out = np.arange(40, dtype=np.int32) % 4, np.zeros((8, 40), np.uint32)
    kernels.active_lanes[1, 40](rounds, out)

    everyone, thread = np.ones(40, bool), np.arange(40)
    in_loop = [
        (k < rounds) & (everyone, (thread + k) % 2 == 1)[j] for k in range(3) for j in (0, 1)
    ]
    for row, active in zip(out, [everyone, *in_loop, everyone], strict=True):
        for warp in (slice(0, 32), slice(32, 40)):
            assert (row[warp] == active[warp] * mask_of(np.flatnonzero(active[warp]))).all()
