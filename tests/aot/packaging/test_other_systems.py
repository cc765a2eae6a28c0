"""Other processors and an old glibc. build-tools/other-systems fetches their Pythons."""

import json
import platform
import shutil
import sys
import tarfile
import tomllib

import pytest

from cubinet._inspect import wheel_reader
from cubinet._packaging import manylinux
from support import native, projects
from support.projects import RESULT, files_of, run

COMPILERS = {"aarch64": "aarch64-linux-gnu-gcc", "ppc64le": "powerpc64le-linux-gnu-gcc"}

ON_THE_STAND_IN = """
import array, json, struct
from support.standin import StandIn
from mylib._kernels import axpy
driver = StandIn()
driver.set_capability(8, 6)
axpy[2, 32](2.5, array.array("f", [1, 2, 3]), array.array("f", [0, 0, 0]))
(launch,) = driver.launches()
driver.check()
print(json.dumps([struct.unpack("f", launch.parameters[0]), launch.words[6:8], launch.block]))
"""


def python_of(system):
    python = native.ROOT / "build/systems" / system / "python"
    if not python.exists() or (system in COMPILERS and not shutil.which(f"qemu-{system}")):
        pytest.skip(f"needs a Python for {system}: see build-tools/other-systems")
    return python


def cross_build(machine):
    if not shutil.which(COMPILERS[machine]):
        pytest.skip(f"needs {COMPILERS[machine]}")
    return {
        "CC": COMPILERS[machine],
        "CFLAGS": "-Wall -Wextra -Werror",
        "_PYTHON_HOST_PLATFORM": f"linux-{machine}",
    }


def check_under_emulation(wheel, machine, directory):
    assert not manylinux.objections(wheel, machine)
    python, site = python_of(machine), projects.unpack(wheel, directory / "site")
    assert projects.launch(site, python=[python]) == [RESULT]

    headers = run(sys.executable, "-P", native.ROOT / "tests/support/headers.py").stdout.split(";")
    sources = [*(native.ROOT / "tests/standin").glob("*.c"), *(f"-I{each}" for each in headers)]
    run(COMPILERS[machine], "-shared", "-fPIC", *sources, "-o", directory / "libcuda.so.1")
    env = {"PYTHONPATH": f"{site}:{native.ROOT / 'tests'}", "LD_LIBRARY_PATH": str(directory)}
    launched = run(python, "-c", ON_THE_STAND_IN, env=env | {"CUBINET_DEVICE": "cuda"})
    assert json.loads(launched.stdout) == [[2.5], [3, 4], [32, 1, 1]]


def test_the_wheel_runs_on_glibc_2_17(site):
    python = python_of("glibc-2.17")
    version = run(python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))").stdout
    assert version == "glibc 2.17\n"
    assert projects.launch(site, python=[python]) == [RESULT]


def test_a_precompiled_sdist_builds_the_same_files_without_cubinet(
    precompiled_sdist, build_precompiled, wheel
):
    with tarfile.open(precompiled_sdist) as archive:
        pyproject = tomllib.load(archive.extractfile("mylib-1.0/pyproject.toml"))
        assert sum(name.endswith("images.bin") for name in archive.getnames()) == 1
    assert pyproject["build-system"] == {
        "requires": ["scikit-build-core>=1.1"],
        "build-backend": "scikit_build_core.build",
    }
    built = build_precompiled(precompiled_sdist)
    assert built.name == f"mylib-1.0-cp311-abi3-linux_{platform.machine()}.whl"
    ours, plain = files_of(built), files_of(wheel)
    assert ours.keys() == plain.keys()
    assert {name.rpartition("/")[2] for name in ours if ours[name] != plain[name]} == {
        "WHEEL", "RECORD"
    }  # fmt: skip


def test_a_precompiled_sdist_serves_ppc64le(precompiled_sdist, build_precompiled, tmp_path):
    built = build_precompiled(precompiled_sdist, cross_build("ppc64le"))
    assert built.name == "mylib-1.0-cp311-abi3-linux_ppc64le.whl"
    assert [*wheel_reader.read(built).modules] == ["mylib._kernels"]
    check_under_emulation(built, "ppc64le", tmp_path)


def test_a_cross_build_serves_aarch64(wheel, tmp_path):
    built = projects.build(projects.write(tmp_path), env=cross_build("aarch64"))
    assert built.name == "mylib-1.0-cp311-abi3-manylinux_2_17_aarch64.whl"
    check_under_emulation(built, "aarch64", tmp_path)
