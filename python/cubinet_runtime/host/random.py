"""Seed the states of Numba's xoroshiro128+ generator, as `numba.cuda.random` does.

Each state starts 2**64 steps after the one before it. A step is linear over GF(2), so any number
of steps is a 128 x 128 matrix of bits, which NumPy applies to many states at once. A matrix is
held as its columns: the 128 states that it makes of the states with one bit set.
"""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .array import DeviceNDArray
from .creation import device_array

__all__ = ["create_xoroshiro128p_states", "init_xoroshiro128p_states", "xoroshiro128p_dtype"]

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

States = NDArray[np.uint64]  # a row of two words for each
_WORD = 2**64
_BATCH = 1 << 13  # states that stay in the processor's cache


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: object = 0
) -> DeviceNDArray:
    """A device array of `n` generator states, the same as Numba's."""
    states = device_array(operator.index(n), xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states


def init_xoroshiro128p_states(
    states: Any, seed: int, subsequence_start: int = 0, stream: object = 0
) -> None:
    """Seed a device array of states: state `i` starts subsequence `subsequence_start + i`."""
    if not 0 <= (start := operator.index(subsequence_start)) < _WORD:
        raise ValueError(f"subsequence_start must be in [0, 2**64), not {start}.")
    if len(states.shape) != 1:
        raise ValueError(f"the states must have one dimension, not shape {states.shape}.")
    seeded = _seeded(len(states), int(seed), start)
    states.copy_to_device(seeded.view(xoroshiro128p_dtype)[:, 0], stream=stream)


def _seeded(count: int, seed: int, start: int) -> States:
    states = np.empty((count, 2), np.uint64)
    states[:1] = _splitmix64(seed)
    for bit in range(start.bit_length()):
        if start >> bit & 1:
            states[:1] = _apply(_tables(_jump(bit)), states[:1])
    done = 1
    while done < count:
        distance = min(done, _BATCH)
        if distance == done:
            tables = _tables(_jump(distance.bit_length() - 1))
        earlier = states[done - distance : min(done, count - distance)]
        states[done : done + distance] = _apply(tables, earlier)
        done += distance
    return states


def _splitmix64(seed: int) -> int:
    word = (seed + 0x9E3779B97F4A7C15) % _WORD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = (word ^ word >> shift) * factor % _WORD
    return word ^ word >> 31


def _step(state: int) -> tuple[int, int]:
    def rotate(word: int, bits: int) -> int:
        return (word << bits | word >> 64 - bits) % _WORD

    high, low = divmod(state, _WORD)
    mixed = low ^ high
    return rotate(low, 55) ^ mixed ^ (mixed << 14) % _WORD, rotate(mixed, 36)


@functools.cache
def _jump(power: int) -> States:
    """The matrix that skips 2**power subsequences."""
    if power == -64:
        return np.array([_step(1 << bit) for bit in range(128)], np.uint64)
    half = _jump(power - 1)
    return _apply(_tables(half), half)


def _tables(matrix: States) -> States:
    """What each value of each of a state's 16 bytes adds to the product."""
    columns = matrix.reshape(16, 8, 2)
    tables = np.zeros((16, 256, 2), np.uint64)
    for bit in range(8):
        tables[:, 1 << bit : 2 << bit] = tables[:, : 1 << bit] ^ columns[:, bit, None]
    return tables


def _apply(tables: States, states: States) -> States:
    product = np.zeros_like(states)
    for table, byte in zip(tables, states.view(np.uint8).T, strict=True):
        product ^= table.take(byte, axis=0)
    return product
