"""`cubinet tune` from end to end: on `cpu`, on the stand-in driver, and on a GPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cubinet import __version__
from cubinet._model import tuning
from support import native
from support.compiling import build_module, compile_project, write_project
from support.gpu import gpu_architectures

SAMPLES = Path(__file__).with_name("samples")
SOURCE = (SAMPLES / "device_code.py").read_text()
ON_GPU = """
import numpy as np
from sample import accumulate, cuda, total

a, out = (cuda.to_device(np.full((4096, 4096), n, "f4")) for n in (1, 0))
x, sums = cuda.to_device(np.ones(1 << 22, "f4")), cuda.to_device(np.zeros(1, "f4"))
for _ in range(3):
    accumulate[(256, 256), (16, 16)](a, out)
total[1 << 14, 256](x, sums)
assert (out.copy_to_host() == 3).all() and sums.copy_to_host()[0] == 1 << 22
"""


@pytest.fixture
def site(build_once):
    return build_once("tune", lambda folder: build_module(SOURCE, folder, ["sm_90", "cpu"]))


@pytest.fixture
def project(tmp_path):
    return write_project(SOURCE, tmp_path / "my pröject", ["sm_90", "cpu"])


def tune(project, *command, path=(), options=(), **variables):
    search = os.pathsep.join(map(str, [*path, project, *sys.path]))
    environment = os.environ | native.KEPT_CACHE | {"PYTHONPATH": search} | variables
    line = [sys.executable, "-m", "cubinet", "tune", *options, "--", *map(str, command)]
    return subprocess.run(line, cwd=project, env=environment, capture_output=True, text=True)


def entries(project, name="tuning.json"):
    return {(each.kernel, each.architecture): each for each in tuning.read(project / name)}


@pytest.mark.parametrize("module", ["sample", "device_code"])
def test_a_wheel_and_dispatchers_are_timed_and_their_data_is_left_alone(project, site, module):
    program = f"{sys.executable} {SAMPLES / 'on_cpu.py'} {module}"
    command = ["sh", "-c", f"{program} & {program} && wait $!" if module == "sample" else program]
    done = tune(project, *command, path=[site], CUBINET_DEVICE="cpu", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    processes = 2 if module == "sample" else 1
    assert done.stdout == "once 1\n" * processes
    assert "this machine has no usable GPU" in done.stderr
    assert "loud(int32[:]) was not timed, because it prints." in done.stderr
    assert ("no module of the project has it" in done.stderr) == (module == "device_code")

    stored = entries(project)
    assert stored.keys() == {("accumulate", "cpu"), ("total", "cpu")}
    timings = stored["accumulate", "cpu"].timings
    assert [each.count for each in timings] == [17 * processes]
    # The copies of overlapping arguments overlap too, which rules out every other variant.
    assert "not always timed, because only its general variant suits" in done.stderr
    assert timings[0].shape == "grid 16x16, block 16x16, arrays 256x256"
    for timing in (*timings, *stored["total", "cpu"].timings):
        assert len(timing.microseconds) > 2
        assert all(timing.microseconds.values())
    assert 'tuning = "tuning.json"' in (project / "pyproject.toml").read_text()
    assert str(project.parent) not in (project / "tuning.json").read_text()


def test_on_a_gpu_copies_are_timed_on_the_stream_and_wrong_results_lose(project, site, standin):
    shutil.copy(Path(__file__).with_name("format-1.json"), project / "kept.json")
    before = entries(project, "kept.json")
    program = sys.executable, SAMPLES / "on_standin.py"
    done = tune(project, *program, path=[site], options=["--file", "kept.json"])
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert (facts["streams"], facts["inputs"], facts["offsets"]) == (1, 1, 1)
    assert facts["on the original"][-3:] == [False, True, True]
    assert sum(facts["on the original"]) == 2
    assert facts["leaked"] == [0, 0]
    assert "no usable GPU" not in done.stderr
    assert "was not always timed, because it was launched into a graph" in done.stderr
    assert "was not always timed, because its results vary" in done.stderr
    assert "gives other results when its threads run in another order" in done.stderr

    stored = entries(project, "kept.json")
    assert all(stored[key] == entry for key, entry in before.items())  # another module's
    entry = stored["accumulate", "sm_90"]
    (timing,), (rule,) = entry.timings, entry.choice.rules
    assert (timing.count, timing.fill) == (2, 1024 * 1024 // 4)
    assert (bool(timing.wrong), entry.release) == (True, __version__)
    assert rule.mapping != timing.default
    assert tuning.mapping_in(rule.mapping)["work"] == [1, 1, 1]

    (signature,) = compile_project(project).manifest["kernels"]["accumulate"]["signatures"]
    mapped = [each for each in signature["variants"] if each.get("tuned")]
    assert [tuning.spell(each["mapping"]) for each in mapped] == [rule.mapping]
    assert mapped[0] is signature["variants"][0]


@pytest.mark.isolated
def test_info_says_what_each_variant_does_and_why_there_are_no_others(site, monkeypatch):
    monkeypatch.setenv("CUBINET_DEVICE", "cpu")
    monkeypatch.syspath_prepend(site)
    import sample

    (loud,), (accumulate,) = sample.loud.info(), sample.accumulate.info()
    assert any("because it prints" in note for note in loud["notes"])
    first = accumulate["variants"][0]
    assert first["summary"].startswith("It runs blocks of ")
    assert "with their warps along y" in first["summary"]
    assert "out overlaps no other argument" in first["conditions"]
    assert (first["tuned"], accumulate["tuned_on"]) == (False, [])


def test_a_failing_or_idle_command_changes_nothing(project):
    text = (project / "pyproject.toml").read_text()
    assert tune(project, "sh", "-c", "kill -KILL $$").returncode == 137
    idle = tune(project, "true")
    assert (idle.returncode, "launched no kernel" in idle.stderr) == (1, True)
    (project / "tuning.json").write_text("{}")
    assert "did not write this file" in tune(project, "touch", "ran").stderr
    assert "outside the project" in tune(project, "true", options=["--file", "../t.json"]).stderr
    assert (project / "pyproject.toml").read_text() == text
    assert not (project / "ran").exists()


@pytest.mark.gpu
def test_a_real_gpu_gets_a_choice_that_builds_and_keeps_the_results(tmp_path):
    own = gpu_architectures()[0]
    project = tmp_path / "project"
    site = build_module(SOURCE, project, own)
    done = tune(project, sys.executable, "-c", ON_GPU, path=[site])
    assert done.returncode == 0, done.stderr
    stored = entries(project)
    for name in ("accumulate", "total"):
        (timing,) = stored[name, own].timings
        assert len(timing.microseconds) > 2
        assert all(timing.microseconds.values())
    shutil.copy(project / "tuning.json", tmp_path)
    site = build_module(SOURCE, tmp_path, own, settings='tuning = "tuning.json"')
    check = ON_GPU + "assert accumulate.info()[0]['tuned_on']"
    subprocess.run([sys.executable, "-c", check], cwd=site, check=True)
