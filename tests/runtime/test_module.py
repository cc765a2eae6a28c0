"""Importing a module, its first call on machines that cannot run it, and what kernels tell."""

import importlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.devices import with_a_driver

ONES = np.ones(4, "f4")
FIRST_CALL = """
import json, launch_kernels as kernels
try:
    kernels.idle[1, 1]()
except kernels.cuda.CudaError as error:
    print(json.dumps([type(error).__name__, str(error), kernels.cuda.is_available()]))
else:
    print(json.dumps([None, "", kernels.cuda.is_available()]))
"""


@pytest.fixture(autouse=True)
def never_on_the_processor(monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cuda")


@pytest.fixture
def first_call_with(built, tmp_path):
    """Import and launch in a process whose libcuda.so.1 is an edited copy of the stand-in."""
    original = Path(os.environ["LD_LIBRARY_PATH"].split(":")[0], "libcuda.so.1").read_bytes()

    def run(edit):
        (tmp_path / "libcuda.so.1").write_bytes(edit(original))
        variables = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
        return json.loads(
            subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=variables)
        )

    return run


def without(symbol):
    return lambda library: library.replace(symbol.encode() + b"\0", b"x" * len(symbol) + b"\0")


def test_case_19_import_touches_no_driver(standin, built):
    kernels = importlib.import_module("launch_kernels")
    assert kernels.axpy.signatures == (
        "(float32, float32[::1], float32[::1])",
        "(float64, float64[::1], float64[::1])",
    )
    assert (kernels.axpy.__name__, kernels.axpy.__doc__) == ("axpy", "y += a * x")
    assert {"axpy", "cuda"} <= set(dir(kernels)) and not hasattr(kernels, "absent")
    kernels.axpy[1, 1], kernels.axpy.forall(1), repr(kernels.axpy)
    assert standin.history() == []


def test_case_19_no_driver(standin, first_call_with):
    kind, message, available = first_call_with(lambda library: b"")
    assert (kind, available) == ("DriverNotFoundError", False) and "libcuda.so.1" in message


@pytest.mark.parametrize("symbol", ["cuInit", "cuCtxGetId", "cuLibraryLoadData"])
def test_case_19_a_missing_symbol_is_named(standin, first_call_with, symbol):
    kind, message, _ = first_call_with(without(symbol))
    assert kind == "DriverTooOldError" and symbol in message


def test_case_19_a_driver_from_before_12_4_is_enough(standin, first_call_with):
    assert first_call_with(without("cuFuncGetParamInfo")) == [None, "", True]


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (34, "DriverNotFoundError", "stub"),
        (100, "NoDeviceError", "CUDA_VISIBLE_DEVICES"),
        (803, "UnavailableError", "(?i)kernel module|reboot|match"),
        (804, "UnavailableError", "(?i)compat"),
    ],
)
def test_case_19_each_failure_to_start_has_its_own_error(kernels, standin, status, kind, words):
    standin.fail("cuInit", status, times=-1)
    assert kernels.cuda.is_available() is False
    for call in (kernels.idle[1, 1], kernels.cuda.preload, lambda: kernels.axpy(1, ONES, ONES)):
        with pytest.raises(getattr(kernels.cuda, kind), match=words) as caught:
            call()
        assert (caught.value.call, caught.value.code) == ("cuInit", status)


def test_errors_survive_pickling(kernels, standin):
    standin.fail("cuLaunchKernel", 700)
    with pytest.raises(kernels.cuda.CudaError) as caught:
        kernels.idle[1, 1]()
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.code, copy.sticky) == (type(error), str(error), 700, True)


def test_only_the_variant_that_runs_is_loaded(kernels, standin):
    kernels.axpy(1.0, ONES, ONES.copy())
    assert len(standin.calls("cuLibraryLoadData")) == 1


def test_after_preload_a_launch_loads_nothing(kernels, standin, imitate):
    x = imitate("cupy").array(ONES, device=1)
    kernels.cuda.preload(kernels.idle)
    assert standin.live()["function"] == 1
    kernels.cuda.preload(device=1)
    standin.forget()
    kernels.axpy(1.0, x, x)
    kernels.echo[1, 1](1.0, x)
    assert standin.calls("cuLibraryLoadData", "cuKernelGetFunction") == []
    assert standin.live()["depth"] == 0


@with_a_driver
def test_every_kernel_loads_and_info_says_how(kernels, device):
    kernels.cuda.preload()
    assert kernels.cuda.is_available() is True
    assert [entry["signature"] for entry in kernels.axpy.info()] == list(kernels.axpy.signatures)
    (info,) = kernels.use_shared.info()
    assert info["shared"] == 1024 and info["registers"] > 0 and info["reason"]
    assert info["image"] not in info["rejected"] and info["variants"][-1]["name"] == "general"
    assert kernels.tiled.info()[0]["block"] == (16, 4, 1)
    assert kernels.reverse.info()[0]["cooperative"] and not info["cooperative"]


def test_a_kernel_pickles_by_name(kernels):
    data = pickle.dumps(kernels.axpy)
    assert pickle.loads(data) is kernels.axpy and len(data) < 100


@with_a_driver
def test_two_modules_with_the_same_kernels_share_nothing(kernels, copy_of_kernels, device):
    other, y = copy_of_kernels(), np.zeros(4, "f4")
    for module in (kernels, other, kernels):
        module.axpy(1.0, ONES, y)
    assert (y == 3).all() and type(other.axpy) is not type(kernels.axpy)
    assert sum(variant["launches"] for variant in other.axpy.info()[0]["variants"]) == 1


def test_host_arrays_fall_back_to_the_processor_with_one_warning(kernels, standin, monkeypatch):
    monkeypatch.delenv("CUBINET_DEVICE")
    standin.machine.device_count = 0
    y = np.zeros(4, "f4")
    with pytest.warns(kernels.cuda.FallbackWarning, match="NO_DEVICE") as caught:
        kernels.axpy(1.0, ONES, y)
        kernels.axpy(1.0, ONES, y)
    assert len(caught) == 1 and (y == 2).all()


def test_device_arrays_always_go_to_the_gpu(kernels, standin, imitate, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    kernels.axpy(1.0, *[imitate("cupy").array(ONES)] * 2)
    assert len(standin.launches()) == 1
