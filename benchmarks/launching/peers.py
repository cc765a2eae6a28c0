"""saxpy through each of the other ways to launch a kernel from Python."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import cupy
import numpy as np
import triton
import triton.language as tl
from cuda.bindings import driver

from .building import architecture

HERE = Path(__file__).parent
CUDA_SOURCE = """
extern "C" __global__ void saxpy(float a, const float *x, const float *y, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a * x[i] + y[i];
}
"""


def raw_loop(work, cubin, a, tensors):
    """A function that launches our own `cubin` a given number of times, from C."""

    def checked(status, result):
        assert status == driver.CUresult.CUDA_SUCCESS, status
        return result

    library = checked(*driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0))
    (kernel,) = checked(*driver.cuLibraryEnumerateKernels(1, library))
    function = ctypes.c_void_p(int(checked(*driver.cuKernelGetFunction(kernel))))
    values = [ctypes.c_float(a)]
    for each in tensors:
        values += map(ctypes.c_uint64, [0, 0, len(each), 4, each.data_ptr(), len(each), 4])

    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", HERE / "raw.c", "-o", work / "raw.so"], check=True
    )
    launch_many = ctypes.CDLL(work / "raw.so").launch_many
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))

    def run(count, keep=values):
        assert launch_many(launch, function, len(tensors[0]), parameters, count) == 0

    return run


def tvm_ffi_saxpy(work):
    from tvm_ffi import cpp

    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    (work / "saxpy.cu").write_text(CUDA_SOURCE)
    subprocess.run(["nvcc", "-cubin", f"-arch={architecture()}", "saxpy.cu"], cwd=work, check=True)
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)  # a toolkit may have no stub to link against
    return cpp.load_inline(
        "saxpy",
        cpp_sources=(HERE / "tvm_saxpy.cc").read_text(),
        functions="saxpy",
        embed_cubin={"image": (work / "saxpy.cubin").read_bytes()},
        extra_cflags=["-DTVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API=1"],  # the faster of its two ways
        extra_include_paths=[str(toolkit / "include")],
        build_directory=str(work / "tvm"),
    ).saxpy


def cupy_saxpy():
    return cupy.RawKernel(CUDA_SOURCE, "saxpy")


@triton.jit
def triton_saxpy(a, x, y, out, n, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + i, a * tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


def numba_kernels():
    """The same source under numba-cuda's JIT."""
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    from numba.cuda import config

    config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    from . import kernels

    return kernels
