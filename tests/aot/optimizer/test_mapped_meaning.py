"""Everyday kernels keep their bits under the mappings that the model chooses or considers."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cubinet._model.wishes import FORCE_VARIABLE
from support.generated_threads import aligned
from support.variants import each_mapping

SOURCE = Path(__file__).with_name("samples").joinpath("threads.py").read_text()
# The type of each kernel's arrays, and for each axis of the launch, the one that it runs along.
KERNELS = {
    "stencil": ("f4", (0, 1)),
    "weighted": ("f4", (1, 0)),
    "product": ("f4", (1, 0)),
    "distances": ("f4", (0, 1)),
    "halves": ("f2", (0,)),
    "brighter": ("u1", (0, 1)),
    "blended": ("u1", (1, 0)),
    "strides_by_grid": ("c8", (1, 0)),
}
MAPPINGS = [
    {"block": [3, 5, 2], "axes": [1, 2, 0], "work": [1, 1, 1]},
    {"block": [5, 2, 1], "axes": [0, 1, 2], "work": [3, 2, 1]},
    {"block": [4, 2, 1], "axes": [1, 0, 2], "work": [16, 1, 1], "wide": True},
    {"block": [4, 2, 1], "axes": [0, 1, 2], "work": [4, 1, 1], "wide": True},
]


def result(kernel, name, size, block, cover, xp, offset=0):
    dtype, axes = KERNELS[name]
    shape = (size,) * len(axes) + (3,) * (name == "blended")
    numbers = np.random.default_rng(size).uniform(0, 200, (3, *shape)).astype(dtype)
    arrays = [aligned(each, offset) if xp is np else xp.array(each) for each in numbers]
    grid = tuple(math.ceil(cover * size / threads) for threads in block[: len(axes)])
    kernel[grid, block[: len(axes)]](*(a.T if dtype == "c8" else a for a in arrays))
    return arrays[-1].tobytes()


def test_odd_sizes_blocks_and_grids(target, mappings):
    plain = target.build(SOURCE, optimize=False)
    mappings(MAPPINGS)
    module = target.build(SOURCE)
    for name in KERNELS:
        kernels = each_mapping(getattr(module, name))
        built = [mapping for mapping, _ in kernels]
        # Sums of two products rule out width, and sharing a product among many threads.
        expected_count = 2 if name in ("weighted", "strides_by_grid") else len(MAPPINGS)
        assert [each for each in MAPPINGS if each in built] == MAPPINGS[:expected_count]
        for size, offset in (3, 0), (37, 0), (48, 0), (48, 1):
            for block, cover in ((7, 3), 1), ((16, 16), 1.3), ((5, 1), 0.6):
                launch = name, size, block, cover, target.xp, offset
                expected = result(getattr(plain, name), *launch)
                for mapping, kernel in kernels:
                    assert result(kernel, *launch) == expected, (launch, mapping)
        assert all(target.launches(k).total() > target.launches(k)["general"] for _, k in kernels)


def test_an_array_may_be_both_read_and_written(target, mappings):
    mappings(None)
    module = target.build(next(each for each in SOURCE.split("\n\n\n") if "def halves" in each))
    kernels = each_mapping(module.halves)
    assert len(kernels) > 4 and sum(math.prod(each["work"]) == 1 for each, _ in kernels) == 1
    for _, kernel in kernels:
        values = np.arange(5001, dtype="f2") % 9
        x = aligned(values) if target.xp is np else target.xp.array(values)
        kernel.forall(len(x))(x, x, x)
        assert x.tolist() == (values * values + values).tolist()
        assert target.launches(kernel)["general"] == 0


@pytest.mark.parametrize("target", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_large_launches_take_the_models_choice_and_fuse_the_same_products(target):
    plain, module = target.build(SOURCE, optimize=False), target.build(SOURCE)
    for name in KERNELS:
        for size in (2048, 2001) if name != "halves" else (2**23 + 5,):
            launch = name, size, (16, 16) if name != "halves" else (256,), 1, target.xp
            assert result(getattr(module, name), *launch) == result(getattr(plain, name), *launch)
        assert any("mapped" in each for each in +target.launches(getattr(module, name)))


PROGRAM = """
import gc
import numpy as np
from numba import cuda

@cuda.jit
def add(a, out):
    i, j = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        out[i, j] = a[i, j] + cuda.threadIdx.x

out = np.zeros((5, 7))
add[(2, 2), (3, 4)](np.ones((5, 7)), out)
assert (out.T == 1 + np.arange(5) % 3).all()
(kernel,) = (each for each in gc.get_objects() if type(each).__name__ == "Kernel")
print(*(each["name"] for each in kernel.info()[0]["variants"] if each["launches"]))
"""


def test_the_switch_that_forces_rewrites_reaches_cubinet_run_and_its_cache(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    command = [sys.executable, "-m", "cubinet", "run", "--", sys.executable, "program.py"]
    for value, variant in ("0", "fast"), ("1", "mapped"):
        monkeypatch.setenv(FORCE_VARIABLE, value)
        assert subprocess.check_output(command, cwd=tmp_path, text=True).startswith(variant)
