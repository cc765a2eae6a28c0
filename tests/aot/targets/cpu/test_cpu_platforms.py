"""Kernels and their scheduler for the other platforms, cross-compiled and run under emulation."""

import dataclasses
import math
import shutil
import subprocess
from pathlib import Path

import pytest

import cubinet_runtime
from cubinet._model import settings as _settings
from cubinet._pipeline import compilation
from cubinet._targets.cpu import table_source
from support.compiling import write_project

NATIVE = Path(cubinet_runtime.__file__).parent / "native" / "cpu"
SOURCE = """
@cuda.jit("()")
def tour():
    totals = cuda.shared.array(1, types.float32)
    totals[0] = 0
    cuda.syncthreads()
    value = cuda.grid(1)
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(0xFFFFFFFF, value, distance)
    if cuda.laneid == 0:
        cuda.atomic.add(totals, 0, value)
    cuda.cg.this_grid().sync()
    if cuda.threadIdx.x == 0:
        total = totals[0]
        print(total, math.log(total), types.int32(total * 1e9), 1 << value,
              types.float16(total / 3), cuda.libdevice.ll2float_ru(2**24 + value + 1),
              cuda.libdevice.ldexp(total, -3))
"""
MAIN = """
#include "cpu.h"
int main(int count, char **arguments) {
    cubinet_cpu_launch launch = {.grid = {2, 1, 1}, .block = {64, 1, 1}};
    cubinet_cpu_fault fault;
    return cubinet_cpu_run(cubinet_cpu_find(arguments[count - 1]), &launch, &fault);
}
"""


@pytest.mark.parametrize(
    ("processor", "qemu"), [("aarch64", "aarch64"), ("powerpc64le", "ppc64le")]
)
def test_a_kernel_runs_on(processor, qemu, tmp_path):
    compiler, emulator = f"{processor}-linux-gnu-gcc", f"qemu-{qemu}"
    if not (shutil.which(compiler) and shutil.which(emulator)):
        pytest.skip(f"needs {compiler} and {emulator}")
    settings = _settings.load(write_project(SOURCE, tmp_path, "cpu"))
    settings = dataclasses.replace(settings, cpu_triple=f"{processor}-unknown-linux-gnu")
    module = compilation.compile_module(settings, *settings.modules.values())
    variant = module.manifest["kernels"]["tour"]["signatures"][0]["variants"][-1]
    (tmp_path / "tour.o").write_bytes(module.code[variant["images"][0]["sha256"]])
    (tmp_path / "main.c").write_text(MAIN + table_source([variant["entry"]]))

    build = [compiler, "-O1", f"-I{NATIVE}", "main.c", "tour.o", *NATIVE.glob("*.c")]
    subprocess.run([*build, "-pthread", "-lm", "-o", "tour"], cwd=tmp_path, check=True)
    run = [emulator, "-L", f"/usr/{processor}-linux-gnu", tmp_path / "tour", variant["entry"]]
    printed = subprocess.run(run, check=True, capture_output=True, text=True).stdout

    assert sorted(printed.splitlines()) == [
        f"{total:f} {math.log(total):f} {2**31 - 1} 0 {third:f} {2**24 + value + 2:f} {total / 8:f}"
        for total, third, value in ((2016, 672, 496), (6112, 2037, 2544))
    ]
