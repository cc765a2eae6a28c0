import functools

import numpy as np
import pytest


@pytest.mark.parametrize(("name", "depth"), [("recurse", 120), ("recurse_plainly", 600)])
def test_functions_call_themselves_and_each_other(kernels, name, depth):
    values, out = np.arange(depth), np.zeros(3)
    getattr(kernels, name)[1, 1](values, out)
    weight = functools.reduce(lambda total, each: (5 * total + each) % 10007, values[::-1], 0)
    assert out.tolist() == [weight, -0.75, 111]
