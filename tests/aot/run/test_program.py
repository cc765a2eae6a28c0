"""An unedited Numba CUDA program works under `cubinet run`, with and without a GPU."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import native

PROGRAM = Path(__file__).parent / "samples" / "program.py"
NAMES = [getattr(node, "name", "") for node in ast.parse(PROGRAM.read_text()).body]


def failures_on(place):
    command = [sys.executable, "-m", "cubinet", "run", "--", sys.executable, PROGRAM, place]
    environment = os.environ | native.KEPT_CACHE
    if place == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.fixture(scope="module")
def on_cpu():
    return failures_on("cpu")


@pytest.fixture(scope="module")
def on_gpu():
    return failures_on("gpu")


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("check_")])
def test_with_no_gpu(on_cpu, name):
    assert on_cpu[name] is None, on_cpu[name]


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in NAMES if "check_" in name])
def test_on_a_gpu(on_gpu, name):
    assert on_gpu[name] is None, on_gpu[name]
