"""The kernel library, from a built wheel, on each kind of array that this machine has."""

import importlib
import os
import subprocess
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from support.gpu import gpu_architectures
from support.native import KEPT_CACHE, RUN, building_in

PROJECT = Path(__file__).parents[2] / "kernels"


def build_wheel():
    """Build for `cpu` and for the GPUs that this machine has, once for all legs of a run."""
    directory = Path(os.environ[RUN], "kernels-wheel")
    options = ["--out", directory, "--arch", ",".join(["cpu", *gpu_architectures()])]
    command = [sys.executable, "-m", "cubinet", "build", PROJECT, *options]
    with building_in(directory):
        if not any(directory.glob("*.whl")):
            subprocess.run(command, env=os.environ | KEPT_CACHE, check=True)
    (wheel,) = directory.glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def site(build_once):
    """A folder that holds the unpacked wheel. CUBINET_TEST_WHEEL names one built elsewhere."""

    def build(directory):
        wheel = os.environ.get("CUBINET_TEST_WHEEL") or build_wheel()
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(directory / "site")
        return directory / "site"

    return build_once("cubinet-kernels", build)


@pytest.fixture(scope="session")
def kernels(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("cubinet_kernels")


@dataclass
class Library:
    """Copies NumPy arrays to where a kernel is to run, and back."""

    put: Callable
    get: Callable


def library(name):
    if name == "torch":
        torch = pytest.importorskip("torch")
        return Library(lambda a: torch.tensor(a, device="cuda"), lambda a: a.cpu().numpy())
    if name == "cupy":
        cupy = pytest.importorskip("cupy")
        return Library(cupy.array, cupy.asnumpy)
    return Library(np.array, np.array)


ON_GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in ("numpy", "torch", "cupy")]


@pytest.fixture(params=["cpu", *ON_GPU])
def on(request, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu" if request.param == "cpu" else "cuda")
    return library(request.param)


@pytest.fixture(params=["float32", "float64"])
def real(request):
    return np.dtype(request.param)


@pytest.fixture(params=["float32", "float64", "int64"])
def number(request):
    return np.dtype(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(2026)
