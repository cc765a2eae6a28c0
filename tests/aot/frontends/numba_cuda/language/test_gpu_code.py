"""What only the GPU's images show, and what the driver is asked for."""

import hashlib
import re

import numpy as np
import pytest

from cubinet._model import bundle, declaration
from cubinet._model.program import LinkInput
from cubinet._support.errors import BuildError
from cubinet._targets.cuda import compilers
from cubinet_runtime import Bundle
from support import cpu
from support.compiling import compile_source

TABLES = """
LARGE = np.arange(50_001, dtype="i4") * 7
SMALL = np.arange(5000.0)
@njit
def helper(i):
    return LARGE[i] + SMALL[i]
@cubinet.export("(T[::1],)", types={"T": ["f4", "f8"]})
@cuda.jit
def look_up(x):
    i = int(x[0])
    x[0] = LARGE[i + 1] + SMALL[i + 1] + helper(i)
"""
BARRIER = """
@cuda.jit("(i8[::1],)")
def drain(work):
    t = cuda.threadIdx.x
    while cuda.syncthreads_or({test}):
        if work[t] == 0:
            continue
        work[t] -= 1
"""
RECURSION = """
@cuda.jit(device=True)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def run(x):
    x[0] = fibonacci(x[0])
usual = cubinet.export("(i8[::1],)")(cuda.jit(run))
deep = cubinet.export("(i8[::1],)", stack=40_000)(cuda.jit(run))
shallow = cubinet.export("(i8[::1],)", stack=2048)(cuda.jit(run))
"""


def test_a_large_table_is_stored_once_and_is_in_every_image(tmp_path):
    module = compile_source(TABLES, tmp_path, "sm_80 sm_120 compute_90")
    table = (np.arange(50_001, dtype="i4") * 7).tobytes()
    packed = bundle.pack(module.manifest, module.code)
    assert packed.count(table) == 1
    opened = Bundle(packed)
    manifest = {"kernels": {"look_up": opened.kernel("look_up")}, "functions": {}}
    for _, image in bundle.images_of(manifest):
        code = bytes(opened.image(image))
        assert hashlib.sha256(code).hexdigest() == image["sha256"]
        assert code == module.bytes_of(image)
        if "isa" in image:
            words = re.search(rb"cubinet_table_\w+\[\d+\] = \{([^}]*)", code)[1].split(b",")
            assert np.array([*map(int, words)], "u8").tobytes() == table + bytes(4)
            assert len(re.findall(rb"^\.const ", code, re.MULTILINE)) == 1
        else:
            assert table in code


def test_lto_ir_holds_its_own_table(tmp_path):
    module = compile_source(TABLES, tmp_path, "lto_90")
    for entry, image in bundle.images_of(module.manifest):
        linked = LinkInput(entry, "ltoir", module.bytes_of(image))
        cubin, _ = compilers.link([linked], ["-arch=sm_90", "-lto"])
        assert (np.arange(50_001, dtype="i4") * 7).tobytes() in cubin


@pytest.mark.parametrize("test", ["work[t] > 0", "abs(work[t]) > np.e"])
def test_no_thread_goes_back_to_the_barrier_before_a_loop(tmp_path, test):
    module = compile_source(BARRIER.format(test=test), tmp_path, "compute_90")
    for _, image in bundle.images_of(module.manifest):
        before, after = module.bytes_of(image).decode().split("bar.red", 1)
        assert after.count("bar.red") == 1
        assert not set(re.findall(r"(\S+):\n", before)) & set(re.findall(r"bra\S* \t(\S+);", after))


def test_a_kernel_that_recurses_raises_the_stack_and_never_lowers_it(build_once, standin):
    kernels = cpu.load(build_once, RECURSION, "stacks", "sm_90")
    x = kernels.cuda.to_device(np.zeros(1, "i8"))
    sizes = []
    for kernel in (kernels.shallow, kernels.usual, kernels.deep, kernels.shallow):
        kernel[1, 1](x)
        sizes.append(kernels._runtime.driver.get("cuCtxGetLimit", ..., 0))
    assert sizes == [2048, 16384, 40_000, 40_000]


def test_only_the_default_stack_shrinks_to_fit(build_once, standin):
    kernels = cpu.load(build_once, RECURSION, "stacks", "sm_90")
    x = kernels.cuda.to_device(np.zeros(1, "i8"))
    standin.fail("cuCtxSetLimit", 2, times=2)  # a call that runs out of memory is tried again
    kernels.usual[1, 1](x)
    assert kernels._runtime.driver.get("cuCtxGetLimit", ..., 0) == 8192
    standin.fail("cuCtxSetLimit", 2, times=2)
    with pytest.raises(RuntimeError, match="smaller 'stack'"):
        kernels.deep[1, 1](x)


@pytest.mark.parametrize("size", [0, True, "16k", 1 << 20])
def test_an_impossible_stack_is_refused(size):
    with pytest.raises(BuildError, match="'stack' takes a number of bytes"):
        declaration.parse({"stack": size})
