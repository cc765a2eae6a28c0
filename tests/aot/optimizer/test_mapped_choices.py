"""What the cost model chooses, the code that comes of it, and the kernels that are left alone."""

import math
import re
from pathlib import Path

import pytest

from cubinet._model.wishes import FORCE_VARIABLE
from cubinet._optimizer.mapping import joining, rewriting
from cubinet._pipeline import vetting
from support.compiling import compile_source

SOURCE = Path(__file__).with_name("samples").joinpath("threads.py").read_text()


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_source(SOURCE, tmp_path_factory.mktemp("choices"), "compute_90")


def signature(module, name):
    return module.manifest["kernels"][name]["signatures"][0]


def mapped(module, name):
    return [each for each in signature(module, name)["variants"] if "mapping" in each]


def ptx(module, variant):
    return module.code[variant["images"][0]["sha256"]].decode()


def value(variant, kind):
    return next(each["value"] for each in variant["conditions"] if each["kind"] == kind)


def takes(variant, x, y):
    """Whether it takes launches whose warps are x by y threads."""
    return bool(value(variant, "warp_shape") >> int(6 * math.log2(x) + math.log2(y)) & 1)


def test_warps_run_along_the_rows_unless_the_asked_ones_do(module):
    joined, plain = mapped(module, "stencil")
    assert joined["mapping"]["axes"] == plain["mapping"]["axes"] == [1, 0, 2]
    assert math.prod(joined["mapping"]["work"]) > 1 == math.prod(plain["mapping"]["work"])
    assert takes(plain, 16, 2) and takes(plain, 32, 1) and not takes(plain, 1, 32)
    assert value(joined, "fills") > value(plain, "fills")


def test_axes_follow_the_arrays_order_and_grid_stride_loops_are_not_joined(module):
    (variant,) = mapped(module, "strides_by_grid")
    assert (variant["mapping"]["axes"], variant["mapping"]["work"]) == ([1, 0, 2], [1, 1, 1])
    notes = signature(module, "strides_by_grid")["notes"]
    assert any("not joined, because a loop that strides by the grid" in note for note in notes)


def test_joined_threads_share_loads_and_keep_their_sums_in_registers(module):
    variant = mapped(module, "product")[0]
    assert variant["mapping"]["work"] == [4, 4, 1]
    text = ptx(module, variant)
    loop = max(re.split(r"\$L__BB\w+:|\bbra\b", text), key=lambda part: part.count("fma."))
    assert loop.count("fma.") >= 2 * loop.count("ld.global") >= 16
    assert "st.global" not in loop
    assert not re.search(r"\b(div|rem)\.", text)  # the thread's index is never taken apart
    assert ".maxntid 128" in text and ".loc" in text


def test_a_swap_that_only_scatters_the_other_array_is_not_chosen(module):
    joined, *others = mapped(module, "distances")
    assert min(joined["mapping"]["work"][:2]) >= 4
    assert all(each["mapping"]["block"][0] <= 8 for each in others if takes(each, 16, 2))


@pytest.mark.parametrize("name", ["halves", "brighter"])
def test_narrow_elements_move_in_wide_accesses(module, name):
    variant = mapped(module, name)[0]
    text, kinds = ptx(module, variant), [each["kind"] for each in variant["conditions"]]
    assert len(re.findall(r"ld\.global[.\w]*\.v[24]\.\w32", text)) >= 2
    assert re.search(r"st\.global\.v[24]\.\w32", text)
    assert kinds.count("aligned") == 3 and kinds.count("multiple") == 3 * (name == "brighter")


def test_a_specialised_variant_is_joined_too_and_the_number_is_limited(module):
    names = [each["name"] for each in signature(module, "blended")["variants"]]
    assert names[0] == "special1_mapped1" and "special1_mapped2" not in names
    assert all(len(mapped(module, name)) <= 3 for name in ("stencil", "product", "brighter"))
    assert "Variant special1_mapped1 runs" in " ".join(signature(module, "blended")["notes"])


def test_joined_threads_fuse_the_product_that_one_thread_fuses(module):
    variant = mapped(module, "weighted")[0]
    assert 1 < variant["mapping"]["work"][1] <= 4
    # The first two loads of a thread give 0.7 * u, which is fused, and 0.3 * u, which is not.
    fast = next(v for v in signature(module, "weighted")["variants"] if v["name"] == "fast")
    for text in (ptx(module, each) for each in (variant, fast)):
        assert set(re.findall(r"(fma|mul)\..*0f(3F333333|3E99999A)", text)) == {
            ("fma", "3F333333"),
            ("mul", "3E99999A"),
        }


def test_what_would_gain_nothing_is_not_built(module):
    assert not mapped(module, "scrambles")
    assert "would clearly be faster" in signature(module, "scrambles")["notes"][-1]


COPY = """
@cuda.jit("(f4[:, ::1], f4[:, ::1])")
def copy(a, out):
    i, j = cuda.grid(2)
    out[i, j] = a[i, j]
"""


def test_only_gpus_get_mappings_and_only_with_few_enough_registers(tmp_path, monkeypatch):
    module = compile_source(COPY, tmp_path, "sm_90 compute_90 lto_90 cpu")
    built = {image["architecture"] for each in mapped(module, "copy") for image in each["images"]}
    assert built == {"sm_90", "compute_90"}

    answers = iter([64, 4] * 2)  # for the variant without a mapping, then for the one with it
    monkeypatch.setattr(vetting, "resident_warps", lambda registers: next(answers))
    module = compile_source(COPY, tmp_path, "sm_90 compute_90 lto_90 cpu")
    assert not mapped(module, "copy")
    assert any("left out for sm_90: it would need" in n for n in signature(module, "copy")["notes"])


def test_a_kernel_with_very_many_accesses_is_not_analysed(tmp_path, monkeypatch):
    monkeypatch.setattr(rewriting, "_MOST_ACCESSES", 2)
    monkeypatch.setenv("CUBINET_CACHE_DIR", str(tmp_path / "cache"))
    source = next(each for each in SOURCE.split("\n\n\n") if "def brighter" in each)
    module = compile_source(source, tmp_path, "compute_90")
    assert not mapped(module, "brighter")
    assert "because it is very long" in " ".join(signature(module, "brighter")["notes"])


def test_a_fault_in_a_mapping_is_noted_and_leaves_the_other_variants(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBINET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(joining, "joined", lambda *_: {}["block"])
    found = signature(compile_source(COPY, tmp_path, "compute_90"), "copy")
    assert [each["name"] for each in found["variants"]] == ["fast", "general"]
    assert "fault in cubinet" in found["notes"][-1] and "KeyError" in found["notes"][-1]


LEFT_ALONE = {
    "shared memory": "s = cuda.shared.array(8, types.int32); s[i] = 1; a[i] = s[0]",
    "barriers": "a[i] = 1; cuda.syncthreads(); b[i] = 2",
    "warp operations": "a[i] = cuda.shfl_down_sync(-1, b[i], 1)",
    "its lane": "a[i] = cuda.laneid",
    "prints": "print(i)",
    "compare-and-swap": "while cuda.atomic.cas(a, 0, 0, 1): pass",
    "result of an atomic": "while cuda.atomic.add(a, 0, 0) < i: b[i] += 1",
    "fences": "a[i] = 1; cuda.threadfence(); b[i] = 1",
    "whole grid": "cuda.cg.this_grid().sync(); a[i] = 1",
    "element of 'a'": "a[i] += a[i + 16]",
    "an element of 'a'": "a[i] = a[i ^ 1]",
    "element of 'b'": "b[cuda.blockIdx.x] = 0; cuda.atomic.add(b, cuda.blockIdx.x, a[i])",
    "an element of 'b'": "while b[0] != i: a[i] += 1\n    b[0] = i + 1",
    "use an element of 'a'": "if i >= len(b): a[i] = a[i - len(b)]",
    "element of 'c'": "c[i, 0] = c[i + 1, 0]",
}
INDEPENDENT = [
    "a[2 * i] = a[2 * i + 1]",
    "for k in range(1, c.shape[1]): c[i, k] += c[i, k - 1]",
    "c[0, i] += c[1, i]",
    "for k in range(3): a[i] += b[k]",
    "cuda.atomic.max(d, a[i], b[i])",
    "a[b[i]] += 1",
    "if i < len(b): a[i + len(b)] = a[i]",
    "z = 2j if i else d[i] + 1j\n    d[i] = (z * 3j).real",
]


def test_threads_that_may_depend_on_one_another_run_as_asked(tmp_path, monkeypatch):
    monkeypatch.setenv(FORCE_VARIABLE, "1")
    source = "".join(
        f'@cuda.jit("(i4[::1], i4[::1], i4[:, ::1], f4[::1])")\n'
        f"def k{number}(a, b, c, d):\n    i = cuda.grid(1)\n    {line}\n"
        for number, line in enumerate([*LEFT_ALONE.values(), *INDEPENDENT])
    )
    module = compile_source(source, tmp_path, "sm_90")
    for number, cause in enumerate(LEFT_ALONE):
        assert not mapped(module, f"k{number}"), cause
        assert any(cause in note for note in signature(module, f"k{number}")["notes"]), cause
    for number, line in enumerate(INDEPENDENT, len(LEFT_ALONE)):
        assert mapped(module, f"k{number}"), line


HABITS = """
@cuda.jit(device=True)
def spread(window):
    total = 0.0
    for p in range(3):
        for q in range(3):
            if p != 1 or q != 1:
                total += abs(window[p, q] - window[1, 1])
    return total

@cuda.jit("(f8[:, ::1], f8[:, ::1])")
def windows(a, out):
    i, j = cuda.grid(2)
    if 0 < i < out.shape[0] - 1 and 0 < j < out.shape[1] - 1:
        out[i, j] = spread(a[i - 1 : i + 2, j - 1 : j + 2])

@cuda.jit("(f8[::1], f8[::1], f8[::1])")
def triad(x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] + 3.0 * y[i]

@cuda.jit("(i4[::1], f4[::1], f4[::1], f4[::1])")
def binned(bins, x, sums, total):
    i = cuda.grid(1)
    cuda.atomic.add(sums, bins[i], x[i])

@cuda.jit("(i4[::1], f4[::1], f4[::1], f4[::1])")
def binned_and_summed(bins, x, sums, total):
    i = cuda.grid(1)
    cuda.atomic.add(sums, bins[i], x[i])
    cuda.atomic.add(total, 0, x[i])
"""


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return compile_source(HABITS, tmp_path_factory.mktemp("habits"), "compute_90")


def places(variant, kind):
    return [each["place"] for each in variant["conditions"] if each["kind"] == kind]


def test_a_slice_gets_known_strides_so_its_warps_are_turned(habits):
    variant = mapped(habits, "windows")[-1]
    assert variant["mapping"]["axes"] == [1, 0, 2] and takes(variant, 16, 2)
    assert not places(variant, "contiguous")


def test_a_kernel_at_the_limit_of_memory_is_remapped_only_from_small_blocks(habits):
    (variant,) = mapped(habits, "triad")
    assert variant["mapping"]["work"] == [1, 1, 1]
    assert value(variant, "warp_shape") >> 36 & 1 and not takes(variant, 32, 1)


def test_scattered_atomics_are_combined_only_where_many_threads_share_an_element(habits):
    for name, crowded in ("binned", [[2]]), ("binned_and_summed", []):
        variants = {each["name"]: each for each in signature(habits, name)["variants"]}
        assert places(variants["combined"], "crowded") == crowded
        assert all(places(variants[n], "crowded") == crowded for n in variants if "combined" in n)
