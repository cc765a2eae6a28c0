"""How a build finds ufuncs and reductions, and what it says of those that it cannot hold."""

import re

import pytest

from cubinet._model.bundle import images_of
from cubinet._packaging import pyi
from cubinet._support.errors import BuildError
from support.compiling import compile_source
from support.discovering import write_files

START = """import cubinet; from numba import cuda, guvectorize, vectorize
@cuda.jit("(f4[::1],)")
def fill(x): x[0] = 1
"""
TWICE = '@vectorize({}target="cuda")\ndef twice(x): return x + x\n'.format
TOTAL = "@cuda.reduce\ndef total(a, b): return a + b\n"


@pytest.fixture
def project(discover, tmp_path):
    def run(code, table="", **files):
        pyproject = f'[tool.cubinet.modules.built]\nsources = ["own.py"]\n{table}'
        files = {f"{name}.py": text for name, text in files.items()}
        files |= {"own.py": START + code, "pyproject.toml": pyproject}
        return discover(write_files(tmp_path, files))

    return run


def loops(found, name):
    texts = found["kernels"][name]["signatures"]
    return list(dict.fromkeys(text.rpartition(", ")[0] for text in texts if text != "copy"))


def test_from_names_them_and_tables_add_signatures(project):
    library = START + TWICE('["(f4,)"], ') + TOTAL + "def make(k):\n"
    library += '  def times(x): return k * x\n  return vectorize(["i8(i8)"], target="cuda")(times)'
    table = """
kernels.double = { from = "library:twice", signatures = ["i2(i2)"] }
kernels.sum = { from = "library:total", signatures = "(T[:],)", types = { T = ["u1", "c8"] } }
kernels.triple = { from = "library:make", args = [3] }
"""
    found = project("", table, library=library)
    assert loops(found, "double") == ["(float32) -> float32", "(int16) -> int16"]
    assert [text.split()[-1] for text in loops(found, "sum")] == ["uint8", "complex64"]
    assert found["kernels"]["triple"]["captured"] == {"k": "3"}


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (TWICE(""), "it has no signature"),
        ("@cuda.reduce\ndef twice(a): return a", "combines two values"),
        (
            '@guvectorize(["(f4[:], f4[:])"], "(m,n)->()", target="cuda")\ndef twice(x, y): pass',
            r"'x' is float32\[:\], but its axes are \(m, n\)",
        ),
        (
            "import absent\nK = absent.K\n@cuda.reduce\ndef twice(a, b): return K * a + b",
            "it captures 'K'",
        ),
    ],
)
def test_a_fault_is_an_error_only_if_the_author_has_asked_for_it(project, code, text):
    stub = 'stub = ["absent"]\n'
    found = project(code, stub)
    assert list(found["kernels"]) == ["fill"]
    assert any(re.search(f"twice is left out: .*{text}", each) for each in found["warnings"])
    assert re.search(text, project(code, stub + "kernels.twice = {}")["error"])


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ('@cubinet.export("(f4,)")\n' + TWICE(""), "needs the type of its result"),
        ('@cubinet.export("f4(f4)", over="n")\n' + TWICE(""), "'over' is for kernels"),
        ('@cubinet.export("f4(f4[:])")\n' + TWICE(""), "'x' is float32.*numbers and times"),
        ('@cubinet.export("f8(f4, f4)")\n' + TOTAL, "has float32, float64"),
    ],
)
def test_mistakes_in_a_declaration(project, code, text):
    assert re.search(text, project(code)["error"])


def test_none_is_left_out_in_silence(project):
    code = "from other import twice\nheld = [cuda.reduce(lambda a, b: a)]\n__x = cuda.reduce(fill)"
    warnings = "\n".join(project(code, other=START + TWICE('["f4(f4)"], '))["warnings"])
    assert "twice is left out: no module has other.py" in warnings
    assert "<lambda> is left out, because no global" in warnings
    assert "__x is left out, because the module has another use" in warnings


def test_one_that_does_not_compile_leaves_the_rest_to_build(tmp_path):
    code = START + '@guvectorize(["(f4[:], f4[:])"], "(n)->()", target="cuda")\n'
    code += "def broken(x, y): y[0] = x.nothing\n"
    module = compile_source(code, tmp_path)
    assert list(module.manifest["kernels"]) == ["fill"]
    assert re.match("broken is left out: (?s:.*)nothing", module.advice[0].message)
    with pytest.raises(BuildError, match="nothing"):
        compile_source(code, tmp_path, settings="kernels.broken = {}")


def test_accesses_are_16_bytes_wide_and_the_stub_names_the_arguments(tmp_path):
    code = 'from numba import vectorize\n@vectorize(["f4(f4, f4)", "f2(f2, f2)"], target="cuda")\n'
    module = compile_source(code + "def add(x, y): return x + y", tmp_path, "compute_90")
    ptx = {entry: module.bytes_of(image).decode() for entry, image in images_of(module.manifest)}
    wide = {}
    for signature in module.manifest["kernels"]["add"]["signatures"]:
        text = ptx[signature["variants"][-1]["entry"]]
        counts = [len(re.findall(rf"{op}\.global[.\w]*\.v4\.\w32", text)) for op in ("ld", "st")]
        wide.setdefault(signature["text"].split()[-1], []).append(counts)
    assert wide["contiguous"] == [[2, 1]] * 2
    assert all(loads >= 2 for loads, _ in wide["reduce"])
    stub = pyi.render(module.manifest)
    compile(stub, "stub", "exec")
    assert re.search(r"__call__\(_cubinet_self, x: \S+, y: \S+, /, .*out: ", stub)
