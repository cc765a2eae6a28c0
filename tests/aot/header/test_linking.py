"""What `cubinet compile` writes serves a C++ program: it links, and it launches."""

import ctypes
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cuda.pathfinder import find_nvidia_header_directory

from support.cuda_cpp import compile_cuda, link
from support.driver import Driver

PROJECT = Path(__file__).with_name("physics")
SCHEDULER = (PROJECT / "scheduler.cu").read_text()
PARTICLE = np.dtype([("alive", "?"), ("position", "f8", 3), ("e", "f4"), ("class", "i2")], True)
FORMS = pytest.mark.parametrize("lto", [False, True], ids=["ptx", "lto"])


@pytest.fixture(scope="session")
def compiled(build_once):
    def build(directory):
        command = [sys.executable, "-m", "cubinet", "compile", PROJECT, "--out", directory]
        subprocess.run(command, check=True)
        folder = directory / "physics"
        includes = [f"-I{folder}", f"-isystem{find_nvidia_header_directory('cudart')}"]
        flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", folder / "launch.so"]
        subprocess.run(["c++", *includes, *flags, PROJECT / "launch.cpp"], check=True)
        return folder

    return build_once("physics", build)


def inputs(compiled, lto):
    """The scheduler, then the functions that it calls."""
    header = (compiled / "kernels.h").read_text(encoding="utf-8")
    paths = compiled.glob("*.ltoir" if lto else "*.ptx")
    functions = [path.read_bytes() for path in paths if not path.name.startswith("record_moves")]
    return [compile_cuda(SCHEDULER, {"kernels.h": header}, lto=lto), *functions]


def link_scheduler(compiled, lto, architecture=90, ptx=False):
    return link(inputs(compiled, lto), lto=lto, architecture=architecture, ptx=ptx)


@FORMS
@pytest.mark.parametrize("architecture", [75, 120])
def test_functions_link_into_a_cpp_kernel(compiled, lto, architecture):
    cubin = link_scheduler(compiled, lto, architecture)
    assert cubin.startswith(b"\x7fELF") and b".text.check_results" in cubin


def test_callers_and_functions_have_the_same_prototypes(compiled):
    def prototypes(linkage, ptx):
        found = re.findall(rf"\.{linkage} \.func([^;{{]*)", ptx.decode())
        return {"".join(prototype.split()) for prototype in found}

    scheduler, *functions = inputs(compiled, lto=False)
    assert len(functions) == 11
    assert prototypes("extern", scheduler) == prototypes("visible", b"".join(functions))


def test_link_time_optimisation_inlines_the_functions_and_finds_them_right(compiled):
    ptx = link_scheduler(compiled, lto=True, ptx=True).decode()
    body = re.search(r"\.entry check_arguments\(.*?\n\}", ptx, re.DOTALL)[0]
    assert "call" not in body
    (register,) = re.findall(r"st\.global\.[ub]32\s+\[%\w+\], (%\w+);", body)
    assert re.findall(rf"mov\.[ub]32\s+{register}, (\w+);", body) == ["0"], body


def test_a_narrow_signed_result_is_sign_extended(compiled):
    # The caller relies on it: with zeros in the upper bits, it would read -3 as 253.
    (path,) = compiled.glob("negate.*.ptx")
    assert re.search(r"cvt\.s(16|32)\.s8", path.read_text())


class Memory:
    def __init__(self, driver, array):
        self.driver, self.array = driver, array
        self.address = driver.get("cuMemAlloc_v2", array.nbytes)
        driver.call("cuMemcpyHtoDAsync_v2", self.address, array.ctypes.data, array.nbytes, 0)

    def fetch(self):
        self.driver.call("cuMemcpyDtoH_v2", self.array.ctypes.data, self.address, self.array.nbytes)
        return self.array


def launch_from_cpp(compiled, driver, particles):
    driver.select()
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    (image,) = compiled.glob("record_moves_????????.compute_75.ptx")
    arrays = [Memory(driver, each) for each in (particles, np.zeros((len(particles), 3), "f4"))]
    addresses = [ctypes.c_void_p(each.address) for each in arrays]
    program = ctypes.CDLL(compiled / "launch.so")
    assert program.launch(image.read_bytes(), *addresses, len(particles)) == 0
    return arrays


def test_cpp_packs_a_kernels_parameters_as_its_image_declares_them(compiled, standin):
    particles, out = launch_from_cpp(compiled, standin, np.zeros(100, PARTICLE))
    (launch,) = standin.launches()
    assert launch.words == [
        -2,
        *(0, 0, 100, 40, particles.address, 100, 40),
        *struct.unpack("2i", struct.pack("2f", 1, 10)),
        *(0, 0, 300, 4, out.address, 100, 3, 12, 4),
        7,
    ]


@pytest.mark.gpu
def test_cpp_launches_a_kernel(compiled):
    particles = np.zeros(100, PARTICLE)
    particles["position"][:, 2] = np.arange(100)
    moved, out = (each.fetch() for each in launch_from_cpp(compiled, Driver(), particles))
    assert moved["class"].tolist() == [-1] * 100
    assert out.tolist() == [[0, 0, 10 * (z - 2) + 7] for z in range(100)]


@pytest.mark.gpu
@FORMS
def test_the_linked_functions_give_right_results(compiled, lto):
    driver = Driver()
    driver.select()
    cubin = link_scheduler(compiled, lto, 10 * driver.attribute(75) + driver.attribute(76))
    library = driver.get("cuLibraryLoadData", cubin, 0, 0, 0, 0, 0, 0)
    for name in (b"check_arguments", b"check_results"):
        kernel = driver.get("cuLibraryGetKernel", library, name)
        failed_line = Memory(driver, np.full(1, -1, np.int32))
        parameters = ctypes.byref(ctypes.pointer(ctypes.c_uint64(failed_line.address)))
        driver.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, 0, parameters, 0)
        assert failed_line.fetch()[0] == 0
