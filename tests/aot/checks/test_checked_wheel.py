"""`cubinet build --check` makes a wheel that checks itself, and ordinary builds pay nothing."""

import os
import subprocess
import sys
import textwrap
import zipfile
from dataclasses import replace

import pytest

from cubinet._model import settings
from cubinet._pipeline import compilation
from cubinet._support.errors import BuildError
from support import compiling, native

SOURCE = """
@cubinet.export("(f4[::1], f4[::1], i8)", shapes={"x": "n", "y": "n"}, over="n", outputs=["y"])
@cuda.jit
def shift(x, y, by):
    i = cuda.grid(1)
    if i < len(y):
        y[i] = x[i + by]

@cubinet.export("(int64[::1],)", cpu=False)
@cuda.jit
def gpu_only(out):
    out[0] = 1

@cubinet.export(
    "(f4[::1], f4[::1])", shapes={"x": "n", "y": "1"}, over="n", outputs="y", zeroed="y"
)
@cuda.jit
def total(x, y):
    if cuda.grid(1) < len(x):
        cuda.atomic.add(y, 0, x[cuda.grid(1)])

import numba

@numba.vectorize(["f4(f4, f4)"], target="cuda")
def add(left, right):
    return left + right
"""
CUBINET = [sys.executable, "-m", "cubinet"]


def run(*command, **variables):
    environment = os.environ | native.KEPT_CACHE | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return compiling.write_project(SOURCE, tmp_path_factory.mktemp("checked"), ["sm_80", "cpu"])


@pytest.fixture(scope="module")
def wheel(project):
    done = run(*CUBINET, "build", "--check", project)
    assert done.returncode == 0, done.stderr
    (wheel,) = project.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(project / "checked")
    return wheel


@pytest.fixture(scope="module")
def unchecked(wheel, tmp_path_factory):
    """Built second, from the same cache."""
    source = SOURCE.partition('@cubinet.export("(int64')[0]
    return compiling.build_module(source, tmp_path_factory.mktemp("unchecked"), "cpu")


def test_it_runs_on_the_cpu_and_raises(wheel):
    program = """
        import pickle, numpy as np, pytest
        from sample import add, cuda, gpu_only, shift, total

        x = np.arange(5, dtype="f4")
        assert shift(x, by=-1).tolist() == [4, 0, 1, 2, 3]
        with pytest.raises(cuda.CheckError, match=r"device_code.py:7, in shift") as caught:
            shift(x, by=1)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.kind, error.array, error.index, error.shape) == ("bounds", "x", (5,), (5,))
        with pytest.raises(cuda.CheckError, match="nothing has written"):
            shift(cuda.device_array(5, "f4"), by=0)
        assert shift(shift(cuda.to_device(x), by=0), by=0).copy_to_host().tolist() == x.tolist()
        assert total(cuda.to_device(x)).copy_to_host().tolist() == [10]  # zeros count as written
        with pytest.raises(cuda.CheckError, match="read of 'right' at index"):
            add(cuda.to_device(x), cuda.device_array(5, "f4"))
        with pytest.raises(cuda.NoImageError):
            gpu_only[1, 1](np.zeros(1, int))
    """
    site = str(wheel.parents[1] / "checked")
    command = sys.executable, "-Werror", "-c", textwrap.dedent(program)
    done = run(*command, PYTHONPATH=site, CUBINET_DEVICE="cuda")
    assert done.returncode == 0, done.stderr


def test_inspect_says_that_it_is_checked(wheel):
    shown = run(*CUBINET, "inspect", wheel).stdout
    assert "Checked: built with --check" in shown and "Architectures: cpu\n" in shown


def test_an_ordinary_build_has_nothing_of_the_checker(wheel, unchecked):
    (plain,), (checked,) = (
        site.rglob("*.so") for site in (unchecked, wheel.parents[1] / "checked")
    )
    for text in b"a checked launch", b"y[i] = x[i + by]":
        assert text in checked.read_bytes() and text not in plain.read_bytes()
    assert b"cubinet_cpu_check" not in plain.read_bytes()


def test_run_refuses_a_kernel_that_it_cannot_check(unchecked):
    program = "import numpy, sample; sample.shift(numpy.ones(1, 'f4'), by=0)"
    command = *CUBINET, "run", "--check", "--", sys.executable, "-c", program
    done = run(*command, PYTHONPATH=str(unchecked))
    assert done.returncode and "sample was built without checks" in done.stderr


def test_captures_are_refused(project):
    loaded = replace(settings.load(project), check=True)
    module = settings.ModuleSettings("sample", captures=(project / "captures",))
    with pytest.raises(BuildError, match="cubinet run --check"):
        compilation.compile_module(loaded, module)


@pytest.mark.parametrize("option", ["--arch=sm_80", "--precompiled-sdist"])
def test_other_kinds_of_build_are_refused(project, option):
    assert "for `cpu` alone" in run(*CUBINET, "build", "--check", option, project).stderr
