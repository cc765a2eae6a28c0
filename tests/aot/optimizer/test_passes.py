"""What each pass does to the PTX, which variants are shipped, and the author's advice."""

import re
from pathlib import Path

import pytest

from support.compiling import compile_source

SOURCE = Path(__file__).with_name("samples").joinpath("passes.py").read_text()


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_source(SOURCE, tmp_path_factory.mktemp("passes"), "compute_90")


def variants(module, name):
    found = module.manifest["kernels"][name]["signatures"][0]["variants"]
    return {variant["name"]: variant for variant in found if "mapping" not in variant}


def ptx(module, name, variant="fast"):
    (image,) = variants(module, name)[variant]["images"]
    return re.sub(r"\s*\.loc.*", "", module.code[image["sha256"]].decode())


def main_loop(text):
    """The instructions of the innermost loop that has the most loads."""
    loops = re.findall(r"^(\$L__BB\w+):\n((?:(?!\$L__BB\w+:).*\n)*?).*bra\s+\1;", text, re.M)
    body = max((body for _, body in loops), key=lambda body: body.count("ld."))
    return re.findall(r"^\s+([a-z][\w.]*).*;", body, re.M)


def count(instructions, prefix):
    return sum(instruction.startswith(prefix) for instruction in instructions)


def conditions(module, name, kind):
    found = variants(module, name)["fast"]["conditions"]
    return [condition.get("place") for condition in found if condition["kind"] == kind]


@pytest.mark.parametrize("variant", ["fast", "general"])
@pytest.mark.parametrize("name", ["product", "iterates"])
def test_loops_are_unrolled_and_lose_their_negative_indices(module, name, variant):
    loop = main_loop(ptx(module, name, variant))
    assert count(loop, "ld.global") >= 8
    assert count(loop, "setp") == 1
    assert count(loop, ("selp", "shr")) == 0


def test_a_sum_into_a_disjoint_array_stays_in_a_register(module):
    loop = main_loop(ptx(module, "product"))
    assert count(loop, "st.") == 0
    assert count(loop, "ld.") == count(loop, "ld.global.nc") == 2 * count(loop, "fma")
    assert conditions(module, "product", "disjoint") == [[2]]
    assert "ld.global.nc" not in ptx(module, "product", "general")


def test_the_setting_turns_it_off(module):
    assert list(variants(module, "left_alone")) == ["general"]
    plain, optimised = (ptx(module, name, "general") for name in ("left_alone", "product"))
    assert "selp" in plain and "selp" not in "".join(main_loop(optimised))


@pytest.mark.parametrize("name", ["elementwise", "debugged", "takes_a_pointer"])
def test_no_fast_variant_where_it_would_not_pay_or_be_safe(module, name):
    assert list(variants(module, name)) == ["general"]


def test_only_integers_that_reach_an_index_must_be_small(module):
    assert conditions(module, "sizes_and_a_seed", "small") == [[0], [1], [3]]
    assert not re.search(r"div\.[su]64", ptx(module, "sizes_and_a_seed"))
    assert re.search(r"div\.[su]64", ptx(module, "sizes_and_a_seed", "general"))


def test_only_strided_arrays_are_asked_to_be_contiguous(module):
    assert conditions(module, "iterates", "contiguous") == [[0], [1]]
    assert re.search(r"ld\.global\S+\s+%\w+, \[%\w+\+12\]", ptx(module, "iterates"))


def test_alignment_is_asked_only_for_wide_loads(module):
    assert conditions(module, "quads", "aligned") == [[0]]
    assert "ld.global.nc.v4" in ptx(module, "quads")
    assert conditions(module, "product", "aligned") == []


def test_shared_arrays_are_private_and_read_four_at_a_time(module):
    text = ptx(module, "tiles", "general")
    assert "ld.shared.v4" in text
    assert not re.search(r"\.visible \.shared", text)


def test_padding_never_takes_shared_memory_over_the_limit(module):
    assert re.findall(
        r"\.shared \.align (\d+)", ptx(module, "full_of_shared_memory", "general")
    ) == ["1", "1"]


def test_the_pieces_of_a_split_array_are_not_padded_over_the_limit(module):
    text = ptx(module, "nearly_full_of_shared_memory", "general")
    assert len(re.findall(r"\.shared \.align (\d+)", text)) > 1
    assert re.findall(r"\.shared \.align (\d+)", text).count("16") <= 1


def test_a_store_to_one_dynamic_array_is_seen_through_another(module):
    text = ptx(module, "two_dynamic_arrays", "general")
    assert "+40]" not in text  # x[5]
    assert text.count(".extern .shared") == 1


def test_across_a_barrier_only_arrays_that_nobody_writes_are_cached(module):
    text = ptx(module, "tiles")
    assert "ld.global.nc" in text
    assert re.search(r"bar\.sync.*ld\.global\.f32", text, re.S)


@pytest.mark.parametrize("name", ["polls", "with_assembly", "with_a_barrier_in_assembly"])
def test_a_kernel_that_may_be_polling_caches_nothing(module, name):
    assert conditions(module, name, "disjoint") == []
    assert "ld.global.nc" not in ptx(module, name)


@pytest.mark.parametrize(("comment", "words"), [("double", "float64"), ("silent", "debug=True")])
def test_advice_names_the_kernel_and_its_lines_once(module, comment, words):
    lines = [n for n, line in enumerate(SOURCE.splitlines(), 1) if line.endswith(f"# {comment}")]
    (note,) = [note for note in module.advice if words in note.message]
    assert (note.file, note.line) == ("device_code.py", lines[0])
    assert note.message.startswith("careless ")
    assert note.message.endswith(f" {', '.join(map(str, lines[1:]))}.")
