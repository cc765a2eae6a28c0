"""One build that uses every dependency. CI repeats it with other versions of them."""

import json
from importlib import metadata

from support import projects

KERNELS = """\
import numpy as np
from numba import cuda

HEADER = '''
#include <cuda_fp16.h>
#include <cuda/std/limits>
extern "C" __device__ int limit(float *out) {
    *out = cuda::std::numeric_limits<float>::max();
    return 0;
}
'''
limit = cuda.declare_device("limit", "float32()", link=cuda.CUSource(HEADER))


@cuda.jit("(f4[::1],)")
def linked(x):
    cuda.cg.this_grid().sync()
    x[0] = limit() + np.float16(x[1]) * np.float16(x[2])
"""
MODULE = """
[tool.cubinet.modules."mylib._linked"]
sources = ["linked.py"]
"""


def test_a_wheel_is_built_by_the_toolkit_of_the_extra(tmp_path):
    table = projects.SAMPLE["pyproject.toml"].replace("optimize = false", "")
    root = projects.write(tmp_path, {"pyproject.toml": table})
    wheel = projects.build(root)
    assert projects.launch(projects.unpack(wheel, tmp_path / "site")) == [projects.RESULT]
    (module,) = json.loads(projects.cubinet("inspect", "--json", wheel).stdout)["modules"]
    tools = module["tools"]
    assert tools["numba"] == metadata.version("numba")
    major = metadata.version("cuda-bindings").partition(".")[0]
    assert {tools[name].partition(".")[0] for name in ("nvvm", "nvrtc", "nvjitlink")} == {major}


def test_headers_and_libraries_come_from_that_toolkit(tmp_path):
    table = projects.SAMPLE["pyproject.toml"].partition("[tool.cubinet.modules")[0] + MODULE
    root = projects.write(tmp_path, {"pyproject.toml": table, "linked.py": KERNELS})
    done = projects.cubinet("compile", root, "--out", tmp_path / "out", "--arch", "sm_80")
    assert "warning" not in done.stderr
    assert len([*tmp_path.glob("out/mylib._linked/linked_*.sm_80.cubin")]) == 1
