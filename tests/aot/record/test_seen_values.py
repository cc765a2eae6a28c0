"""Small values that bound a loop get variants, once `run` or `record` has seen them."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from cubinet._model import sightings
from support import native
from support.compiling import compile_project

KERNELS = """
from numba import cuda

@cuda.jit
def row_sums(a, out):
    i = cuda.grid(1)
    if i < len(a):
        out[i] = 0
        for k in range(a.shape[1]):
            out[i] += a[i, k]
"""
PROGRAM = """
import json, sys
import numpy as np
from sums import row_sums

for depth in (3, 3, 2, 100):
    row_sums[1, 8](np.ones((5, depth)), out := np.zeros(5))
    assert (out == depth).all()
(overload,) = row_sums.overloads.values()
ran = {each["name"]: each["launches"] for each in overload.kernel.info()[0]["variants"]}
print(json.dumps([ran, "cubinet._run.stages" in sys.modules]))
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "sums.py").write_text(KERNELS)
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "seen"\nversion = "1"\n[tool.cubinet]\narchitectures = "cpu"\n'
    )
    return tmp_path


def cubinet(project, *command):
    line = [sys.executable, "-m", "cubinet", *command, "--", sys.executable, "program.py"]
    environment = os.environ | native.KEPT_CACHE | {"CUBINET_DEVICE": "cpu"}
    done = subprocess.run(line, cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def built_values(project):
    (kernel,) = compile_project(project).manifest["kernels"].values()
    conditions = (c for v in kernel["signatures"][0]["variants"] for c in v["conditions"])
    return [(c["place"], c["axis"], c["value"]) for c in conditions if c["kind"] == "equals"]


def test_run_specialises_on_the_first_launch_and_keeps_that_in_its_cache(project):
    launches = {"special1": 2, "fast": 2, "general": 0}
    assert cubinet(project, "run")[0] == launches
    assert cubinet(project, "run") == [launches, False]


def test_record_writes_the_values_into_the_settings(project):
    cubinet(project, "record")
    settings = tomllib.loads((project / "pyproject.toml").read_text())
    (module,) = settings["tool"]["cubinet"]["modules"].values()
    assert module["kernels"]["row_sums"]["specialize"] == {"a.shape[1]": [2, 3]}
    assert built_values(project) == [([0], 1, 2), ([0], 1, 3)]


def test_captures_hold_the_values_and_a_build_joins_those_of_several_runs(project):
    cubinet(project, "record", "--capture", "kept")
    (first,) = (project / "kept").iterdir()
    (project / "program.py").write_text(PROGRAM.replace("(3, 3, 2, 100)", "(3, 4)"))
    cubinet(project, "record", "--capture", "kept")
    assert first.exists() and len(list((project / "kept").iterdir())) == 2
    assert sorted(built_values(project)) == [([0], 1, 2), ([0], 1, 3), ([0], 1, 4)]


def test_a_table_has_few_combinations_and_prefers_steady_sizes():
    launches = [{"depth": 3, "radius": 1 + n % 2, "count": n} for n in range(1, 4)]
    assert sightings.as_table(launches) == {"depth": [3], "radius": [1, 2]}
