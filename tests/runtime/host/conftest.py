"""A module of a few kernels, and its `cuda` on the stand-in, on `cpu` and on a GPU."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

from support import native
from support.driver import Driver
from support.races import unordered_pairs

BUILD = """
import pathlib, sys
sys.path.append(sys.argv[1])
from support.compiling import build_module
source = pathlib.Path(sys.argv[2]).read_text()
architectures = "sm_90 compute_75 cpu"
build_module(source, sys.argv[3], architectures, "hosted", "optimize = false", sys.argv[4:])
"""


@pytest.fixture(scope="session")
def site(build_once, pytestconfig):
    """Holds the module `hosted`, and a copy that stands for another wheel."""
    source = Path(__file__).with_name("device_code.py")
    flags = ["-fsanitize=address,undefined"] * pytestconfig.option.sanitize

    def build(directory):
        native.run(sys.executable, "-c", BUILD, native.ROOT / "tests", source, directory, *flags)
        shutil.copytree(directory / "site/hosted", directory / "site/other_wheel")
        return directory / "site"

    directory = build_once("hosted", build)
    sys.path.append(str(directory))
    return directory


@pytest.fixture
def hosted(site):
    return importlib.import_module("hosted")


@pytest.fixture
def other_wheel(site):
    return importlib.import_module("other_wheel")


@pytest.fixture
def cuda(request, hosted, monkeypatch):
    """On the stand-in, unless a mark of support.places says otherwise. There, races fail a test."""
    place = getattr(request, "param", "standin")
    if place == "gpu":
        yield hosted.cuda
        Driver().synchronize()
        return
    standin = request.getfixturevalue("standin")
    if place == "cpu":
        monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    yield hosted.cuda
    assert (standin.history() if place == "cpu" else list(unordered_pairs(standin.history()))) == []
