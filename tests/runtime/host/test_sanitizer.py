"""compute-sanitizer reports every failed driver call, so a correct program must make none."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import native

PROGRAM = Path(__file__).with_name("correct_program.py")


def test_a_correct_program_makes_no_failing_call(hosted, standin, monkeypatch):
    monkeypatch.setenv("NV_SANITIZER_INJECTION_PORT_BASE", "49152")  # as the tool does
    runpy.run_path(PROGRAM)["main"]()
    assert len(standin.launches()) == 11
    assert [(call.name, call.status) for call in standin.history() if call.status] == []


@pytest.mark.gpu
def test_a_correct_program_is_clean_under_compute_sanitizer(site):
    tool = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if not tool:
        pytest.skip("needs compute-sanitizer")
    search = os.pathsep.join(map(str, [site, native.ROOT / "tests"]))
    done = subprocess.run(
        [tool, "--error-exitcode=1", "--report-api-errors=all", sys.executable, PROGRAM],
        env=os.environ | {"PYTHONPATH": search},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if "Device not supported" in done.stdout:
        pytest.skip("this machine does not allow compute-sanitizer")
    assert done.returncode == 0, done.stdout
    assert "done" in done.stdout and "ERROR SUMMARY: 0 errors" in done.stdout
