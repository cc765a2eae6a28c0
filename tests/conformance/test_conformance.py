"""The conformance runner itself. The full run needs a GPU."""

import os
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from importlib.metadata import distribution
from pathlib import Path

import pytest

from conformance import exceptions, journal
from conformance.report import report
from support import native

SUITE = Path(distribution("numba-cuda").locate_file("numba_cuda/numba/cuda/tests/cudapy"))


def run_one_on_cpu(tmp_path, *selection):
    pytest.importorskip("filecheck")
    command = [sys.executable, "-m", "conformance", *selection, "--cpu", "--jobs=1"]
    done = subprocess.run(
        [*command, f"--journal={tmp_path / 'journal'}"],
        cwd=Path(__file__).parents[1],
        env=os.environ | native.KEPT_CACHE,
        capture_output=True,
        text=True,
    )
    (result,) = journal.read(tmp_path / "journal").values()
    return done, result


def test_one_of_numbas_modules_launches_through_cubinet_on_the_cpu(tmp_path):
    done, result = run_one_on_cpu(tmp_path, "test_boolean")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (result.outcome, result.compiled) == ("passed", 1)
    assert result.variants


def test_a_test_that_would_damage_the_heap_fails_without_a_launch(tmp_path):
    _, result = run_one_on_cpu(tmp_path, "test_localmem", "-k", "struct_model_type_arr")
    assert (result.outcome, result.compiled) == ("failed", 0)
    assert "ten elements" in result.detail


def test_only_a_listed_refusal_may_fail():
    def verdict(name, *result, **facts):
        passing = {str(number): journal.Result("passed") for number in range(99)}
        return report(passing | {name: journal.Result(*result, **facts)})

    listed = "test_atomics.py::TestCudaAtomics::test_atomic_sub3"
    assert verdict(listed, "failed", "E TypeError: no compiled signature takes that")
    assert not verdict(listed, "failed", "E AssertionError: 31 != 32")
    assert not verdict(listed, "failed", "no compiled signature takes that", escaped=True)
    assert not verdict("test_other", "failed", "no compiled signature takes that")
    assert not verdict("test_other", "not run")


def test_with_no_gpu_a_few_tests_may_raise_but_none_may_be_wrong():
    def verdict(count, detail):
        passing = {str(n): journal.Result("passed", variants=["general"]) for n in range(90)}
        failing = {f"test_{n}": journal.Result("failed", detail) for n in range(count)}
        return report(passing | failing, cpu=True)

    assert verdict(10, "E   AttributeError: get_ipc_handle")
    assert not verdict(11, "E   AttributeError: get_ipc_handle")
    assert verdict(50, "E   BuildError: linked CUDA code ('f', from f.cu) cannot run on a CPU")
    assert not verdict(1, "E   AssertionError: 31 != 32")
    assert not verdict(1, "Its process died, or ran out of time.")


def test_every_exception_has_a_reason_and_names_a_test_that_exists():
    kinds = "excluded", "refused", "gpu_only", "out_of_bounds"
    for group in (g for kind in kinds for g in exceptions.GROUPS[kind]):
        assert group["reason"]
        for file, *_, pattern in (test.split("::") for test in group["tests"]):
            names = re.findall(r"def (test\w+)", (SUITE / file).read_text())
            assert any(fnmatchcase(name, pattern) for name in names), pattern
