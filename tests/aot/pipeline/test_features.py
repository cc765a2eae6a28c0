"""What Numba's JIT can compile, we compile, from the oldest architecture to the newest."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from cubinet._model import offsets
from cubinet._support.errors import BuildError
from cubinet._targets.cuda import binaries, compilers
from support.compiling import build_module, compile_source

SOURCE = Path(__file__).with_name("samples").joinpath("features.py").read_text()
OLDEST = "sm_70" if 70 in compilers.toolkit().architectures else "sm_75"
ARCHITECTURES = [OLDEST, "sm_120", "compute_90", "lto_90"]


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_source(SOURCE, tmp_path_factory.mktemp("features"), ARCHITECTURES)


def signature(module, name):
    (only,) = module.manifest["kernels"][name]["signatures"]
    return only


def images(module, name):
    return {i["architecture"]: i for i in signature(module, name)["variants"][-1]["images"]}


def code(module, name, architecture="compute_90"):
    return module.code[images(module, name)[architecture]["sha256"]]


def test_every_kernel_has_every_image(module):
    kernels = module.manifest["kernels"]
    assert len(kernels) == len(re.findall(r"cuda\.jit\(SIGNATURE", SOURCE))
    for name in kernels.keys() - {"grid_sync"}:
        assert list(images(module, name)) == ARCHITECTURES
        assert code(module, name, "sm_120").startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("atomics", rb"(atom|red)\.\S*add\.f32"),
        ("warps", rb"shfl\.sync\.bfly"),
        ("prints", rb"vprintf"),
        ("halves", rb"mul\.f16"),
        ("memories", rb"\.extern \.shared"),
        ("fast", rb"tanh\.approx"),
        ("fast", rb"div\.(approx|full)\.ftz"),
        ("few_registers", rb"\.maxnreg 24"),
        ("bounded", rb"\.maxntid 128"),
        ("bounded", rb'\.file\s+1 "\./device_code\.py"'),
        ("raises", rb"__tidx__"),
    ],
)
def test_the_code_shows_the_feature(module, name, instruction):
    assert re.search(instruction, code(module, name))


def test_resources(module):
    def resources(name):
        return images(module, name)["sm_120"]["resources"]

    assert resources("few_registers")["registers"] <= 24
    assert resources("bounded")["max_threads"] == 128
    assert resources("memories")["shared"] == 256
    assert signature(module, "bounded")["carveout"] == 0


def test_the_manifest_records_the_decorators_options(module):
    options = signature(module, "few_registers")["options"]
    assert (options["max_registers"], options["lto"], options["fastmath"]) == (24, False, False)
    assert signature(module, "fast")["options"]["fastmath"]


def test_grid_sync_is_cooperative_and_says_why_it_has_no_ptx(module):
    assert signature(module, "grid_sync")["cooperative"]
    assert "compute_90" not in images(module, "grid_sync")
    assert any("grid_sync has no compute_90 image" in note.message for note in module.advice)


def test_spills_are_reported_once_for_all_architectures(module):
    (note,) = [note for note in module.advice if "spills" in note.message]
    assert re.match(rf"few_registers.* spills up to \d+ bytes .* {OLDEST}, sm_120", note.message)
    assert SOURCE.splitlines()[note.line - 1].startswith("def few_registers")


def test_a_device_function_and_its_kernel_raise_under_different_codes(module):
    table = signature(module, "raises")["raises"].values()
    found = {(entry["base"], entry["function"], *entry["args"]) for entry in table}
    assert found >= {
        ("ValueError", "checked", "negative"),
        ("IndexError", "raises", "past the end"),
    }
    assert signature(module, "helpers")["raises"] is None


def test_a_manifest_that_disagrees_with_the_code_is_refused(module):
    own = signature(module, "helpers")
    entry = own["variants"][-1]["entry"]
    for compiled in (
        binaries.cubin_parameters(code(module, "helpers", OLDEST), entry),
        binaries.ptx_parameters(code(module, "helpers").decode(), entry),
    ):
        offsets.check(own["parameters"], compiled)
        for wrong in (own["parameters"][1:], [{**p, "size": 4} for p in own["parameters"]]):
            with pytest.raises(BuildError, match="manifest disagrees"):
                offsets.check(wrong, compiled)


@pytest.mark.gpu
def test_results_equal_those_of_the_jit(tmp_path, monkeypatch):
    from cubinet._frontends.numba_cuda import patches

    patches.restore_row_stack()
    patches.type_binding_enums()
    monkeypatch.syspath_prepend(
        build_module(SOURCE, tmp_path, "sm_75 sm_80 sm_90 sm_100 sm_120", "features")
    )
    monkeypatch.syspath_prepend(tmp_path)
    ours, jit = __import__("features"), __import__("device_code")
    del sys.modules["device_code"]
    x = np.arange(64, dtype=np.float32)
    for name in sorted({*ours.__all__} - {"cuda"}):
        results = np.zeros((2, 64), np.float32)
        for kernels, out in zip((ours, jit), results, strict=True):
            getattr(kernels, name)[1, 64, 0, 256](x, out)
        np.testing.assert_allclose(results[0], results[1], rtol=1e-6, err_msg=name)
        assert results[0].any() or name == "prints"
    with pytest.raises(ValueError, match="negative"):
        ours.raises[1, 64](-x, np.zeros_like(x))
