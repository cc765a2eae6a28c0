"""The suite's own plugins, on a small suite that has the real conftest.py."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.native import ROOT

SKIPS = """
import pytest

def test_runs(): pass
def test_in_its_body(): pytest.skip("needs a tool")
def test_by_import(): pytest.importorskip("no_such_package")
@pytest.mark.skipif(True, reason="needs a tool")
def test_by_mark(): pass
@pytest.mark.parametrize("place", ["gpu"])
def test_only_named_so(place): pytest.skip("needs a tool")
@pytest.mark.gpu
def test_marked(): pytest.skip("needs a library")
@pytest.mark.xfail
def test_known_to_fail(): assert False
@pytest.mark.isolated
def test_isolated(): pytest.skip("needs a tool")
"""
WHOLE_FILE = "import pytest\npytest.importorskip('no_such_package')\n"
UNEXPECTED = {"in_its_body", "by_import", "by_mark", "only_named_so", "isolated"}


@pytest.fixture
def run_suite(tmp_path):
    def run(files, *options):
        shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
        for name, text in {"pytest.ini": "[pytest]\nmarkers = gpu", **files}.items():
            (tmp_path / name).write_text(text)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        command = [sys.executable, "-m", "pytest", "-v", f"--basetemp={tmp_path}/tmp", *options]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def test_a_missing_tool_is_a_skip_by_default(run_suite):
    done = run_suite({"test_a.py": SKIPS, "test_b.py": WHOLE_FILE}, "-k", "not isolated")
    assert done.returncode == 0, done.stdout
    assert "1 passed, 6 skipped" in done.stdout


def test_strictly_only_a_gpu_test_may_skip(run_suite):
    options = "--strict-skips", "--numprocesses=1", "--continue-on-collection-errors"
    done = run_suite({"test_a.py": SKIPS, "test_b.py": WHOLE_FILE}, *options)
    assert done.returncode == 1
    assert {*re.findall(r"^(?:FAILED|ERROR) \S+::test_(\w+)", done.stdout, re.M)} == UNEXPECTED
    assert re.search(r"^ERROR test_b.py", done.stdout, re.M)
    assert done.stdout.count("Only a test marked `gpu` may skip here.") >= len(UNEXPECTED) + 1
    assert "1 passed, 1 skipped, 1 xfailed" in done.stdout


def test_the_slowest_files_start_first_and_each_is_timed(run_suite):
    files = {
        "pytest.ini": "[pytest]\nslowest = test_b.py",
        "test_a.py": "def test_one(): pass\ndef test_two(): pass",
        "test_b.py": "def test_one(): pass",
    }
    done = run_suite(files, "--numprocesses=1", "--dist=loadfile", "--file-times=5")
    assert re.findall(r"PASSED test_(\w)", done.stdout) == ["b", "a", "a"]
    assert sorted(re.findall(r"^ +[\d.]+s test_(\w).py$", done.stdout, re.M)) == ["a", "b"]


@pytest.mark.parametrize(("options", "passed"), [([], 1), (["--all"], 2), (["test_b.py"], 1)])
def test_thorough_files_run_only_when_asked_for(run_suite, options, passed):
    files = dict.fromkeys(["test_a.py", "test_b.py"], "def test_one(): pass")
    done = run_suite({"pytest.ini": "[pytest]\nthorough = test_b.py", **files}, *options)
    assert done.stdout.count("PASSED") == passed
    assert ("test_b.py::test_one PASSED" in done.stdout) == bool(options)


def test_the_list_of_slowest_files_names_none_that_is_gone(pytestconfig):
    listed = pytestconfig.getini("slowest") + pytestconfig.getini("thorough")
    assert listed and [path for path in listed if not (ROOT / path).exists()] == []
