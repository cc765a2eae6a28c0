"""A rewrite declines where a GPU's compiler might then fuse other products with sums."""

import math
import re

import pytest

from support.compiling import compile_source

KERNEL = """
{export}
@cuda.jit("(f4[:, ::1], f4[:, ::1], f4, f4, f4[:, ::1])")
def {name}(a, b, p, q, out):
{body}
"""
CELL = """\
    j, i = cuda.grid(2)
    early = p * q
    if i < out.shape[0] - 1 and j < out.shape[1]:
        out[i, j] = {}"""
ROW = """\
    i, s = cuda.grid(1), p
    for k in range(a.shape[1]):
        s = {}
    out[i, 0] = s"""
KNOWN = '@cubinet.export(specialize={"a.shape[1]": 4})'
BODIES = {
    "plain": CELL.format("a[i, j] * p + a[i + 1, j]"),
    "plain_square": CELL.format("a[i, j] ** 2 + a[i + 1, j]"),
    "two_squares": CELL.format("a[i, j] ** 2 + p**2"),
    "flux": CELL.format("a[i + 1, j] * b[i + 1, j] - a[i, j] * b[i, j]"),
    "distant": CELL.format("early + a[i, j]"),
    "shared_with_a_neighbour": CELL.format("max(p * a[i + 1, j], p * a[i, j] + q)"),
    "row_sum": ROW.format("a[i, k] * p + s"),
    "row_average": ROW.format("a[i, k] * p + s * q"),
    "row_squares": ROW.format("s + a[i, k] ** 2"),
    "row_fixed_square": ROW.format("s + q**2"),
    "row_fused": ROW.format("cuda.fma(a[i, k], p, s * q)"),
}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    source = "".join(
        KERNEL.format(export=KNOWN * ("row" in name), name=name, body=body)
        for name, body in BODIES.items()
    )
    return compile_source(source, tmp_path_factory.mktemp("fusing"), "compute_90")


@pytest.fixture(scope="module")
def signatures(module):
    return {name: each["signatures"][0] for name, each in module.manifest["kernels"].items()}


@pytest.mark.parametrize("name", [name for name in BODIES if "row" not in name])
def test_threads_are_joined_only_if_that_keeps_their_products_fused(signatures, name):
    mappings = (each["mapping"] for each in signatures[name]["variants"] if "mapping" in each)
    assert any(math.prod(each["work"]) > 1 for each in mappings) == ("plain" in name)


@pytest.mark.parametrize("name", ["row_sum", "row_average", "row_fused"])
def test_a_loop_with_a_sum_of_two_products_is_neither_widened_nor_unrolled(signatures, name):
    variants, safe = {each["name"] for each in signatures[name]["variants"]}, name != "row_average"
    assert ("fast_wide" in variants, "special1" in variants) == (safe, safe)
    notes = " ".join(signatures[name]["notes"])
    assert ("It is not specialised on 'a.shape[1]', because" in notes) != safe


@pytest.mark.parametrize("name", ["plain_square", "row_squares"])
def test_a_square_is_fused_in_every_variant(module, signatures, name):
    assert len(signatures[name]["variants"]) > 2
    for variant in signatures[name]["variants"]:
        ptx = module.bytes_of(variant["images"][0]).decode()
        assert "fma.rn.f32" in ptx and not re.search(r"mul(\.rn)?\.f32", ptx), variant["name"]


def test_a_loop_with_a_square_that_never_changes_is_not_unrolled(signatures):
    assert "special1" not in {each["name"] for each in signatures["row_fixed_square"]["variants"]}
