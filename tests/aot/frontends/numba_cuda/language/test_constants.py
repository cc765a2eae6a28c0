"""Shapes and data that are constant."""

import numpy as np
import pytest


def test_a_shape_is_any_constant_expression(kernels):
    out = np.zeros(14, "i8")
    kernels.shapes[1, 1](out, (0.0,) * 5)
    assert out.tolist() == [24, 400, 18, 30, 6, 6, 2, 16, 8, 7, 16, 411, 6, 9]


def test_lists_sets_dictionaries_and_records(kernels):
    out = np.zeros(7)
    kernels.containers[1, 1](1, out)
    assert out.tolist() == [4.75, 540, 101, 5, 1401, 0.75, 3.5]


def test_pythons_functions_and_the_truth_of_a_list(kernels):
    out = np.zeros(7)
    kernels.python_functions[1, 1](np.array([0, 8, -12]), out)
    assert out.tolist() == pytest.approx([121, 5, 741, 65, 13, 28, 2])


@pytest.mark.parametrize("name", ["tables", "plain_tables", "debug_tables"])
def test_tables_past_the_end_of_constant_memory(kernels, name):
    out = np.zeros(2)
    getattr(kernels, name)[1, 1](4998, out)
    assert out.tolist() == [3 * 4998 + 1, 99 * 300 + 4998 % 300]


def test_a_list_is_frozen_at_the_decorator(kernels):
    out = np.zeros(1)
    kernels.frozen[1, 1](1, out)
    assert out[0] == 2
