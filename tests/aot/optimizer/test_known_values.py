"""Variants for known values: which are built, which one runs, and how mistakes are refused."""

import numpy as np
import pytest

import cubinet
from cubinet._model import extents
from cubinet._model.declaration import parse
from cubinet._support.errors import BuildError

SOURCE = """
@cubinet.export(
    "(f4[:, :], i4, f4[::1])",
    shapes={"points": "n d", "out": "n"},
    over="n",
    specialize={"shift": [-1, 2], "d": [3]},
)
@cuda.jit
def shifted(points, shift, out):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = 0
        for k in range(points.shape[1]):
            out[i] += points[i, k] * points[i, (k + shift) % points.shape[1]]

@cubinet.export("(f4[:, ::1], f4[::1])", shapes={"points": "n 3", "out": "n"}, over="n")
@cuda.jit
def fixed(points, out):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = 0
        for value in points[i]:
            out[i] += value
"""


@pytest.fixture(scope="module")
def module(target):
    return target.build(SOURCE)


def ran(target, kernel, *arguments):
    """The conditions of the variant that takes this launch."""
    before = target.launches(kernel)
    kernel(*arguments)
    (name,) = target.launches(kernel) - before
    return next(v["conditions"] for v in kernel.info()[0]["variants"] if v["name"] == name)


@pytest.mark.parametrize("depth", [3, 4])
@pytest.mark.parametrize("shift", [-1, 0, 2])
def test_listed_values_get_their_variant_and_others_still_work(target, module, depth, shift):
    points = np.arange(5 * depth, dtype="f4").reshape(5, depth)
    out = target.xp.empty(5, "f4")
    conditions = ran(target, module.shifted, target.xp.asarray(points), shift, out)
    assert out.tolist() == (points * np.roll(points, -shift, 1)).sum(1).tolist()
    special = {f"shift is {shift}", "points.shape[1] is 3"} <= set(conditions)
    assert special == (depth == 3 and shift != 0)


def test_numbers_in_shapes_cost_no_further_variant(target, module):
    points, out = target.xp.arange(12, dtype="f4").reshape(4, 3), target.xp.empty(4, "f4")
    assert "points.shape[1] is 3" in ran(target, module.fixed, points, out)
    assert out.tolist() == [3, 12, 21, 30]
    assert not any(name.startswith("special") for name in target.launches(module.fixed))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1], "must be a table"),
        ({"n": []}, "whole numbers"),
        ({"n": [1.5]}, "whole numbers"),
        ({"n": True}, "whole numbers"),
        ({"x": {"shape[1]": [3]}}, "needs quotes"),
        ({"n": range(10**12)}, "more than 16"),
        ({"n": range(5), "m": range(4)}, "more than 16"),
    ],
)
def test_values_that_cannot_be_meant_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        cubinet.export(specialize=given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"radios": 1}, "neither an argument.*radius"),
        ({"x": 1}, "but 'x' is float32"),
        ({"x.shape[2]": 1}, "but 'x' is float32"),
        ({"radius.shape[0]": 1}, "but 'radius' is int8"),
        ({"radius": 128}, "from -128 to 127"),
        ({"x.shape[-1]": -1}, "from 0 to"),
    ],
)
def test_names_and_values_are_checked_against_the_signature(given, message):
    types = [
        {"kind": "array", "name": "float32[:, :]", "ndim": 2},
        {"kind": "int", "name": "int8", "size": 1},
    ]
    with pytest.raises(BuildError, match=message):
        extents.check(parse({"specialize": given}), ["x", "radius"], types)
