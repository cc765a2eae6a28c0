"""The compiled kernels of tests/runtime/kernels, and the devices that they are launched on."""

import importlib
import shutil
import sys
import uuid
from pathlib import Path

import pytest

from support import native
from support.driver import Driver
from support.emulation import Emulator, definitions_in
from support.libraries import open_library
from support.races import unordered_pairs

DEFINITIONS = definitions_in(Path(__file__).with_name("kernels").glob("*.py"))


@pytest.fixture(scope="session")
def built(build_once, pytestconfig):
    """The directory of the compiled modules, which are importable."""
    targets = "launch_kernels", "producer"
    directory = build_once(
        "runtime", lambda _: native.build(*targets, sanitize=pytestconfig.option.sanitize)
    )
    sys.path.append(str(native.modules_in(directory)))
    return native.modules_in(directory)


@pytest.fixture
def kernels(built):
    return importlib.import_module("launch_kernels")


@pytest.fixture
def copy_of_kernels(built, tmp_path, monkeypatch):
    """Makes the module again, unloaded, as another wheel would hold it; or with another bundle."""
    monkeypatch.syspath_prepend(tmp_path)

    def make(bundle=None):
        name = f"copy_{uuid.uuid4().hex}"
        shutil.copytree(built / "launch_kernels", tmp_path / name)
        if bundle is not None:
            start = f"from ._runtime import bind\nbind(globals(), {bundle!r})"
            (tmp_path / name / "__init__.py").write_text(start)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return make


@pytest.fixture
def device(request, kernels, monkeypatch):
    """An array library on the stand-in, `cpu` or a GPU, as a mark of support.devices says.

    On the stand-in, kernels are emulated, and work that could race on a GPU fails the test.
    """
    kind, name = request.param
    if kind == "cpu":
        monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    driver = Driver() if kind == "gpu" else request.getfixturevalue("standin")
    if kind != "cpu":
        driver.select()
    if kind == "standin":
        driver.on_launch(Emulator(driver, kernels.idle._module.bundle, DEFINITIONS))
    library = open_library(name, kind, driver)
    library.kind, library.name, library.driver = kind, name, driver
    yield library
    if kind == "gpu":
        driver.synchronize()  # so that a fault is blamed on the test that caused it
    elif kind == "cpu":
        assert driver.history() == []
    else:
        assert list(unordered_pairs(driver.history())) == []


@pytest.fixture
def imitate(standin, built):
    """`imitate("torch")` is that library on the stand-in. Launches are recorded, not emulated."""
    return lambda name: open_library(name, "standin", standin)
