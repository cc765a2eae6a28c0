"""Images depend on the kernel's code and the toolchain, and on nothing else."""

import json
import os

import pytest

from cubinet._model import bundle as _bundle
from support.compiling import compile_project, write_project

KERNELS = """
WEIGHTS = np.arange(4.0)

@cuda.jit(device=True, lineinfo=True)
def first(x):
    tile = cuda.shared.array(4, np.float32)
    tile[cuda.threadIdx.x] = x
    cuda.syncthreads()
    return tile[0]

@njit
def second(x):
    return max(x, 1) ** 3 + x // 2

@cuda.jit("(f4[::1],)")
def plain(x):
    def inner(value):
        return value + WEIGHTS[cuda.threadIdx.x]
    for i in range(len(x)):
        x[i] = inner(second(x[i]))
    print("done", x[0])

@cuda.jit("(f4[:],)", lineinfo=True)
def lines(x):
    x[0] = first(x[1]) + second(x[2]) + x[1:].sum()

@cuda.jit("(f4[::1],)", debug=True, opt=False)
def checked(x):
    value = 1
    if x[0] > 0:
        value = x[1]
    assert value, "zero"
    x[0] = second(value)

foreign = cuda.declare_device("foreign", "f4(f4)", link="cpp/foreign.cu", abi="c")

@cuda.jit("(f4[::1],)")
def linked(x):
    x[0] = foreign(x[0])
"""
CPP = {
    "cpp/foreign.cu": '#include "../check.h"\n'
    'extern "C" __device__ float foreign(float x) { return check(x); }',
    "check.h": "namespace { __device__ float check(float x) { assert(x > 0); return x; } }",
}
ANOTHER = """
@cuda.jit("(f8[::1],)", fastmath=True)
def another(x):
    cuda.shared.array(2, np.float64)[0] = second(x[0]) + second(np.float32(x[1]))
"""
ARCHITECTURES = "sm_80 sm_120 compute_80 lto_80"


def build(source, directory, jobs):
    for name, text in CPP.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBINET_CACHE_DIR", str(directory / "cache"))
        return compile_project(write_project(source, directory, ARCHITECTURES), jobs=jobs)


def listing(module):
    return json.dumps(module.manifest, indent=1).splitlines()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return build(KERNELS, tmp_path_factory.mktemp("reference"), jobs=1)


def test_the_same_bytes_whatever_the_surroundings(reference, tmp_path, monkeypatch):
    directory = tmp_path / "à b" / "deeper"
    directory.mkdir(parents=True)
    (directory / ".numba_config.yaml").write_text("opt: 0\n")
    monkeypatch.chdir(directory)
    for name, value in {
        "PYTHONHASHSEED": "7", "PYTHONOPTIMIZE": "2", "LC_ALL": "C", "TZ": "Asia/Tokyo",
        "NUMBA_OPT": "0", "NUMBA_CUDA_DEBUGINFO": "1", "NUMBA_ENABLE_CUDASIM": "1",
    }.items():  # fmt: skip
        monkeypatch.setenv(name, value)
    bundle = _bundle.pack(reference.manifest, reference.code)
    for _ in ("cold", "warm"):
        other = build(KERNELS, directory, jobs=3)
        assert listing(other) == listing(reference)
        assert _bundle.pack(other.manifest, other.code) == bundle
    for folder in (tmp_path.parent, os.__file__.rpartition("/")[0], "site-packages"):
        assert os.fsencode(folder) not in bundle


def test_another_kernel_changes_no_image(reference, tmp_path):
    def images(module):
        return {(e, i["architecture"]): i["sha256"] for e, i in _bundle.images_of(module.manifest)}

    assert images(reference).items() < images(build(KERNELS + ANOTHER, tmp_path, 2)).items()
