"""Variants for known values: which are built, which one runs, and how mistakes are refused."""

import re

import numpy as np
import pytest

import cubinet
from cubinet._model import extents
from cubinet._model.declaration import parse
from cubinet._support.errors import BuildError
from support.compiling import compile_source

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

FUSED = """
@cubinet.export("(f4[:, ::1], i8, f4, f4[::1])", specialize={"n": 3, "a.shape[1]": 4})
@cuda.jit
def mixed(a, n, u, out):
    i = cuda.grid(1)
    product, squares = np.float32(1), np.float32(0)
    for k in range(n):
        product *= a[i, k]
        squares += a[i, k] * a[i, k]
    out[i] = (product + u) / squares / (np.float32(n) * np.float32(0.1) + u) + a[i, 3]

@cuda.jit("(f4[:, ::1], f4[:, ::1], i8, c16[::1])")
def bounded(a, b, radius, out):
    i, z = cuda.grid(1), 0j
    if i < len(a):
        for j in range(len(b)):
            for k in range(a.shape[1]):
                z = z * z + a[i, k] * b[j, k]
        for j in range(len(a)):
            z += a[j, 0]
        for k in range(-radius, radius + 1):
            z += a[i, 0]
        out[i] = z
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


@pytest.fixture(scope="module")
def for_a_gpu(tmp_path_factory):
    return compile_source(FUSED, tmp_path_factory.mktemp("known"), "compute_90")


def test_known_values_leave_products_fused_as_they_were_and_join_loads(for_a_gpu):
    (signature,) = for_a_gpu.manifest["kernels"]["mixed"]["signatures"]
    (variant,) = (each for each in signature["variants"] if each["name"] == "special1")
    ptx = for_a_gpu.bytes_of(variant["images"][0]).decode()
    assert (ptx.count("fma.rn.f32"), ptx.count("mul.rn.f32"), ptx.count("mul.f32")) == (4, 3, 0)
    assert re.findall(r"ld\.global\S*", ptx) == ["ld.global.nc.v4.f32"]


def test_the_bounds_of_inner_loops_are_named_but_not_the_size_of_the_problem(for_a_gpu):
    (signature,) = for_a_gpu.manifest["kernels"]["bounded"]["signatures"]
    found = [(size["place"], size.get("axis")) for size in signature["loop_bounds"]]
    assert found == [([0], 1), ([2], None)]
    assert "depends on 'a.shape[1]' and 'radius'" in signature["notes"][0]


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
        extents.check_specialize(parse({"specialize": given}), ["x", "radius"], [types])
