"""Stores, barriers and fields that Numba loses, doubles or misplaces."""

import numpy as np

PACKED = np.dtype([("tag", "u1"), ("sum", "f8"), ("pair", "i4", (2,)), ("z", "c8")])
INNER = np.dtype([("a", "f8"), ("b", "i2", (3,))], align=True)
NESTED = np.dtype([("tag", "u1"), ("inner", INNER)])


def test_stores_stay_where_numba_has_inlined_code(kernels):
    flat, matrix, logs = kernels.cuda.to_device(np.zeros(6)), np.zeros((2, 2)), np.array([1.0, 9])
    kernels.stores[1, 1](flat, matrix, logs)
    assert flat.copy_to_host().tolist() == [1, 0, 2, 0, 3, 3]
    assert matrix.tolist() == [[0, 0], [42, 0]]
    assert logs.tolist() == [1, 0]


def test_dynamic_shared_arrays_are_one_without_the_optimiser(kernels):
    out = np.zeros(1, "i8")
    kernels.two_names_for_dynamic_memory[1, 1, 0, 8](out)
    assert out[0] == 2


def test_threads_that_continue_meet_the_others(kernels):
    work, rounds = np.arange(64) % 7, np.zeros(64, "i8")
    kernels.barriers_in_loop_tests[1, 64](work, rounds)
    assert (rounds == 203).all()


def test_fields_of_packed_records(kernels):
    items = np.array([(i, i / 2, (10, i), 1j * i) for i in range(4)], PACKED)
    nested = np.array([(0, (i, (0, 0, 5))) for i in range(4)], NESTED)
    out = np.arange(4.0)
    kernels.packed[1, 4](items, nested, out)
    assert (items == np.array([(i, 1.5 * i, (7, 10 + i), 2j * i) for i in range(4)], PACKED)).all()
    assert (nested == np.array([(0, (i + 5, (3, 2, 1))) for i in range(4)], NESTED)).all()
    assert out.tolist() == [10, 11, 12, 13]


def test_local_and_shared_records_are_aligned(kernels):
    out = np.array([1.0, 0])
    kernels.records_on_chip[1, 1](out)
    assert out[1] == 6


def test_functions_return_views_and_loops_reuse_local_arrays(kernels):
    out = np.zeros(2)
    kernels.returned_views[1, 1](out)
    assert out.tolist() == [6, 5]
