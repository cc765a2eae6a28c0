"""A variant's mapping and architectures reach the manifest."""

from dataclasses import replace

import pytest

from cubinet._model.program import Program, Specialization
from cubinet._pipeline import optimization
from cubinet._support.errors import BuildError
from support.compiling import compile_source

SOURCE = """
@cuda.jit("(i1,)")
def plain(a):
    pass

@cuda.jit("(i1, u4, u4, u4, u4, u4, u4)")
def with_asked(a, gx, gy, gz, bx, by, bz):
    pass
"""
MAPPING = {"block": [32, 8, 1], "axes": [1, 0, 2], "work": [1, 4, 1]}


@pytest.fixture
def variants_with(tmp_path, monkeypatch):
    """The variants of `plain`, once the optimiser offers it the code of `with_asked` first."""
    optimize = optimization.optimize

    def build(**fields):
        def splice(*given):
            plain, other = sorted(optimize(*given), key=lambda each: each.spec.name)
            variant = replace(other.variants[-1], name="mapped", **fields)
            return [replace(plain, variants=[variant, *plain.variants])]

        monkeypatch.setattr(optimization, "optimize", splice)
        manifest = compile_source(SOURCE, tmp_path, "sm_80 sm_90").manifest
        return manifest["kernels"]["plain"]["signatures"][0]["variants"]

    return build


def test_a_mapped_variant_is_compiled_for_its_architectures_only(variants_with):
    mapped, general = variants_with(mapping=MAPPING, architectures=("sm_90",))
    assert [image["architecture"] for image in mapped["images"]] == ["sm_90"]
    assert (mapped["mapping"], mapped["conditions"]) == (MAPPING, [{"kind": "mapped"}])
    assert [each["offset"] for each in mapped["parameters"]] == [4, 8, 12, 16, 20, 24]
    assert general.keys() == {"name", "entry", "conditions", "images"}
    assert [each["name"] for each in variants_with(architectures=("sm_75",))] == ["general"]


def test_code_that_takes_the_asked_launch_needs_a_mapping(variants_with):
    with pytest.raises(BuildError, match="disagrees with the compiled code"):
        variants_with()


@pytest.mark.parametrize(
    "change", [{"axes": [0, 0, 2]}, {"work": [1, 0, 1]}, {"block": [64, 32, 1]}, {"block": [32]}]
)
def test_an_impossible_mapping_is_refused(change):
    with pytest.raises(ValueError, match="impossible mapping"):
        Specialization("mapped", [], Program("entry", ()), MAPPING | change)
