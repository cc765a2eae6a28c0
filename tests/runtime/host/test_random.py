"""Generator states, against Numba's own seeding."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import native
from support.places import anywhere, where_kernels_run

CASES = [(0, 1, 0), (1, 0, 0), (7, 2**64 - 1, 5), (100, -3, 1000), (30_000, 12345, 3)]
NUMBA = """
import ast, sys
import numpy as np
from numba.cuda import random

results = []
for count, seed, start in ast.literal_eval(sys.argv[2]):
    results.append(states := np.empty(count, random.xoroshiro128p_dtype))
    random.init_xoroshiro128p_states_cpu(states, np.uint64(seed % 2**64), start)
np.savez(sys.argv[1], *results)
"""


@pytest.fixture(scope="session")
def numbas_states(build_once):
    def seed(directory):
        native.run(sys.executable, "-c", NUMBA, directory / "states.npz", repr(CASES))
        return list(np.load(directory / "states.npz").values())

    return build_once("numbas_states", seed)


@anywhere
def test_states_are_those_of_numba(cuda, numbas_states):
    for case, expected in zip(CASES, numbas_states, strict=True):
        states = cuda.random.create_xoroshiro128p_states(*case)
        assert states.dtype == cuda.random.xoroshiro128p_dtype == expected.dtype
        assert_array_equal(states.copy_to_host(), expected)


@anywhere
def test_far_subsequences_continue_each_other(cuda):
    states = cuda.device_array(3, cuda.random.xoroshiro128p_dtype)
    cuda.init_xoroshiro128p_states(states, seed=1, subsequence_start=2**62 - 1)
    later = cuda.create_xoroshiro128p_states(2, seed=1, subsequence_start=2**62)
    assert_array_equal(states[1:].copy_to_host(), later.copy_to_host())
    with pytest.raises(ValueError, match="subsequence_start"):
        cuda.create_xoroshiro128p_states(2, seed=1, subsequence_start=-1)
    with pytest.raises(TypeError, match="dtype"):
        cuda.init_xoroshiro128p_states(cuda.device_array(3), seed=1)


@where_kernels_run
def test_kernels_draw_from_them(cuda, hosted, numbas_states):
    states, out = cuda.random.create_xoroshiro128p_states(*CASES[3]), cuda.device_array(100)
    hosted.draw.forall(100)(states, out)
    expected = numbas_states[3]
    assert_array_equal(out, ((expected["s0"] + expected["s1"]) >> 11) / 2**53)
