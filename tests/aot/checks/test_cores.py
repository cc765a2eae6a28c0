"""A checked launch on many cores ends exactly as it does on one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import native

SAMPLES = Path(__file__).parent / "samples"
RUN = [sys.executable, "-m", "cubinet", "run", "--check", "--"]
ROUNDS = 5
SANITIZED = {  # the cache does not tell launchers apart by their compiler
    "CC": "cc -g -fsanitize=address,undefined -fno-sanitize-recover=all",
    "CUBINET_CACHE_DIR": str(native.ROOT / "build" / "cache-sanitized"),
}


@pytest.fixture
def run_on(tmp_path, pytestconfig):
    """Gives what the kernels have printed, and the program's report."""
    with native.building_in(tmp_path):
        native.run("cc", "-shared", "-fPIC", SAMPLES / "cores.c", "-o", tmp_path / "cores.so")
    preload = f"LD_PRELOAD={os.environ.get('LD_PRELOAD', '')} {tmp_path / 'cores.so'}"
    environment = os.environ | (SANITIZED if pytestconfig.option.sanitize else native.KEPT_CACHE)

    def run(cores, *arguments):
        command = [*RUN, "env", preload, f"CORES={cores}", sys.executable, *map(str, arguments)]
        options = {"env": environment, "cwd": SAMPLES, "text": True, "timeout": 900}
        output = subprocess.check_output(command, **options)
        *printed, report = output.splitlines()
        return printed, json.loads(report)

    return run


@pytest.mark.isolated
def test_findings_results_and_printed_lines_do_not_depend_on_the_cores(run_on):
    printed, alone = run_on(1, "blocks.py", 1)
    (expected,) = alone["rounds"]
    for name, outcome in expected.items():
        assert outcome["kind"] == outcome["expected"], (name, outcome)
    assert printed and len(alone["sums"]) == 1

    for cores in 3, 64:
        lines, together = run_on(cores, "blocks.py", ROUNDS)
        assert together["rounds"] == [expected] * ROUNDS
        assert lines == printed * ROUNDS
        assert together["sums"] != alone["sums"], "no launch has used several cores"
