"""Nothing that an author would expect in a module is left out in silence."""

import pytest

from support.discovering import write_files

KERNEL = '@cuda.jit("(f4[::1],)")\ndef {}(x): x[0] = 1\n'.format
START = "import cubinet; from numba import cuda, guvectorize, vectorize\n"
MLIR = """
class Dispatcher:
    def __init__(self, function): self.py_func, self.__name__ = function, function.__name__
    forall = compile = None
jit = Dispatcher
"""


@pytest.fixture
def project(discover, tmp_path):
    def run(code, table="", **files):
        pyproject = f'[tool.cubinet.modules.built]\nsources = ["own.py"]\n{table}'
        files = {f"{name.replace('__', '/', 1)}.py": text for name, text in files.items()}
        files |= {"own.py": START + KERNEL("fill") + code, "pyproject.toml": pyproject}
        return discover(write_files(tmp_path, files))

    return run


def test_ufuncs_are_found_and_kernels_of_other_files_are_warnings(project):
    code = """
from other import signed
import served
@vectorize(["f4(f4)", "f8(f8)"], target="cuda")
def twice(x): return 2 * x
@guvectorize(["(f4[:], f4[:])"], "(n)->(n)", target="cuda")
def first(x, out): out[0] = x[0]
@cuda.reduce
def total(a, b): return a + b
"""
    other = START + KERNEL("signed") + KERNEL("private") + "@cubinet.export\n" + KERNEL("marked")
    served = START + "@cubinet.export\n" + KERNEL("served")
    table = '[tool.cubinet.modules.second]\nsources = ["served.py"]'
    found = project(code, table, other=other, served=served)
    assert list(found["kernels"]) == ["fill", "first", "total", "twice"]
    assert [" ".join(text.split()[:2]) for text in found["warnings"]] == [
        "other.py:2: signed", "other.py:6: marked",
    ]  # fmt: skip


def test_a_kernel_for_numba_cuda_mlir_is_told_so(project):
    told = "it is written for numba-cuda-mlir"
    start = "from numba_cuda_mlir import cuda as theirs\n"
    kernel = "@theirs.jit\ndef double(x): pass"
    assert f"own.py:4: cannot load own.py: {told}" in project(start)["error"]
    files = {"numba_cuda_mlir____init__": "", "numba_cuda_mlir__cuda": MLIR}
    assert told in project(start + kernel, **files)["warnings"][0]
    marked = project(f"{start}@cubinet.export\n{kernel}")
    assert f"own.py:5: this cannot be exported: {told}" in marked["error"]
    assert told in project(start + kernel, 'kernels.double.from = "own:double"')["error"]


@pytest.mark.parametrize(
    "making",
    [
        "CUDADispatcher._rebuild(**fill._reduce_states())",  # which is what unpickling calls
        "type('Own', (CUDADispatcher,), {})(fill.py_func, fill.targetoptions)",
    ],
)
def test_a_kernel_that_no_decorator_has_made(project, making):
    code = f"from numba.cuda.dispatcher import CUDADispatcher\ncopy = {making}"
    table = 'kernels.copy = { from = "own:copy", signatures = "(f8[::1],)" }'
    assert project(code, table)["kernels"]["copy"]["signatures"] == ["(float64[::1])"]


def test_no_name_of_a_folder_or_module_hides_a_mistake(discover, tmp_path):
    root = tmp_path / "numba" / "contextlib"
    pyproject = '[tool.cubinet.modules.built]\nsources = ["site-packages/own.py"]'
    source = "class CudaSupportError(Exception): ...\nraise CudaSupportError('mine')"
    write_files(root, {"pyproject.toml": pyproject, "site-packages/own.py": source})
    assert (
        "site-packages/own.py:2: cannot load site-packages/own.py: CudaSupportError: mine"
        in (discover(root)["error"])
    )
