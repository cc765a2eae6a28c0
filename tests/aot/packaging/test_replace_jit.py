"""From a program that knows nothing of cubinet to an installed wheel that serves it."""

import sys

import pytest

from support import gpu, projects

# The module is called "m", as the maths library is, to which CMake links it.
PROJECT = """\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "campus"
version = "1.0"

[tool.cubinet]
architectures = ["cpu"]

[tool.cubinet.modules.m]
replace_jit = true
"""
PROGRAM = """\
import numpy as np
vars(np).setdefault("row_stack", np.vstack)
from numba import cuda, guvectorize, vectorize
from numba.cuda import random

@vectorize(["f4(f4, f4)"], target="cuda")
def add(a, b):
    return a + b

@guvectorize(["void(f4[:], f4[:])"], "(n)->()", target="cuda")
def ends(row, out):
    out[0] = row[0] + row[-1]

def make(scale):
    @cuda.jit
    def draw(states, out):
        out[0] = scale * random.xoroshiro128p_uniform_float32(states, 0)
    return draw

x, states = np.ones(4, "f4"), np.ones(1, random.xoroshiro128p_dtype)
make(2.0)[1, 1](states, x)
# The ufuncs' own host code would allocate on a GPU.
((_, kernel),) = add.functions.values()
kernel[1, 4](x, x, x)
((_, kernel),) = ends.kernelmap.values()
kernel[1, 2](x.reshape(2, 2).copy(), x[:2])
print(x)
"""
ON_A_GPU = """
from numba.cuda.kernels.transpose import transpose

y = cuda.to_device(np.arange(6, dtype="f4").reshape(2, 3))
states = random.create_xoroshiro128p_states(1, seed=1)
draw = make(3.0)
draw.forall(1, 1)(states, y[0])
draw.specialize(states, y[1])[1, 1](states, y[1])
y[:, 1] = 7
total = cuda.reduce(lambda a, b: a + b)(y.ravel())
print(total, *(each.copy_to_host() for each in (add(y, y), ends(y), transpose(y))))
print(cuda.is_available())
"""
SERVED = """
import importlib, runpy, site, sys
site.addsitedir(sys.argv[1])
assert "m._runtime" not in sys.modules
import numpy
vars(numpy).setdefault("row_stack", numpy.vstack)
import numba.cuda
if sys.argv[2] == "another Python":
    content_code = importlib.import_module(".jit.content_code", sys.modules["m._runtime"].__name__)
    content_code.MAGIC_NUMBER = b""
runpy.run_path("program.py")
loaded = open("/proc/self/maps").read()
assert not [name for name in ("libnvvm", "libnvrtc", "libnvJitLink") if name in loaded]
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    root = tmp_path_factory.mktemp("campus")
    (root / "pyproject.toml").write_text(PROJECT)
    (root / "program.py").write_text(PROGRAM)
    command = "record", "--capture", "captures", "--", sys.executable, "program.py"
    return root, projects.cubinet(*command, cwd=root, env={"CUBINET_DEVICE": "cpu"}).stdout


def test_a_wheel_from_a_precompiled_sdist_serves_the_program(recorded, build_precompiled, tmp_path):
    root, expected = recorded
    wheel = build_precompiled(projects.build(root, "--precompiled-sdist"))
    files = projects.files_of(wheel)
    assert sorted(name.rpartition(".")[2] for name in files if "/" not in name) == ["pth", "py"]
    assert not [name for name in files if "_startup" in name]
    assert b"Requires-Dist" not in files["campus-1.0.dist-info/METADATA"]
    site = projects.unpack(wheel, tmp_path / "site")
    env = {"CUBINET_DEVICE": "cpu", "CUBINET_NO_JIT": "1"}
    for python in "this Python", "another Python":
        done = projects.run(sys.executable, "-c", SERVED, site, python, cwd=root, env=env)
        assert done.stdout == expected != ""


@pytest.mark.gpu
def test_on_a_gpu_numbas_own_kernels_are_served_too(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "program.py").write_text(PROGRAM + ON_A_GPU)
    expected = projects.run(sys.executable, "program.py", cwd=tmp_path).stdout
    projects.cubinet("record", "--capture", "all", "--", sys.executable, "program.py", cwd=tmp_path)
    wheel = projects.build(tmp_path, "--arch", " ".join(gpu.gpu_architectures()))
    site = projects.unpack(wheel, tmp_path / "site")
    command = sys.executable, "-c", SERVED, site, "this Python"
    assert projects.run(*command, cwd=tmp_path, env={"CUBINET_NO_JIT": "1"}).stdout == expected
