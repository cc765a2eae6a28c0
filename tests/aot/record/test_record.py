"""From a recorded run to a module that gives the same results."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.compiling import compile_project, link_module
from support.discovering import write_files

RECORD = [sys.executable, "-m", "cubinet", "record", "--"]
SIMULATOR = {"NUMBA_ENABLE_CUDASIM": "1"}
MIXED = (
    "(float64[::1], Record([('tag', {'type': int8, 'offset': 0}), "
    "('weight', {'type': float64, 'offset': 8})], 16, True)[::1], "
    "Array(float64, 1, 'C', readonly=True), Array(float64, 0, 'C'), "
    "Tuple([int64, UniTuple(float64, 2)]), Point(float64, int64), IntEnumMember(Mode, int64))"
)
ONE_ARRAY = {"signatures": ["(float64[::1])"]}
RECORDED = {
    "eager": {"from": "shapes.gpu:eager"},
    "in_child": {
        "from": "shapes.gpu:in_child",
        "signatures": ["(int16[::1])", "(int32[::1])", "(int8[::1])"],
    },
    "mixed": {
        "from": "shapes.gpu:mixed",
        "signatures": [MIXED],
        "types": {"Point": "shapes.options:Point", "Mode": "shapes.options:Mode"},
    },
    "of_class_2_0": {"from": "shapes.gpu:Maker.make", "args": [2, 0], **ONE_ARRAY},
    "wide_2": {"from": "shapes.gpu:make_wide", "args": [2], **ONE_ARRAY},
    "wrapped_2": {"from": "shapes.gpu:make_wrapped", "args": [2], **ONE_ARRAY},
    "scale_3_float32": {
        "from": "shapes.gpu:make_scale",
        "args": [3, {"from": "numpy:float32"}],
        "signatures": ["(float64[::1])"],
    },
    "shift": {
        "from": "shapes.gpu:shift",
        "signatures": ["(float32[::1], int64)", "(int64[::1], int64)"],
    },
}


def run(command, directory, **environment):
    if "PYTHONPATH" in environment and "PYTHONPATH" in os.environ:
        environment["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
    return subprocess.run(
        command, cwd=directory, env=os.environ | environment, capture_output=True, text=True
    )


def kernels(project):
    settings = tomllib.loads((project / "pyproject.toml").read_text())["tool"]["cubinet"]
    return next(iter(settings["modules"].values()))["kernels"]


def record_library(directory, *arguments, **environment):
    project = shutil.copytree(Path(__file__).parent / "library", directory / "a librarÿ")
    command = [*RECORD, sys.executable, "use.py", *arguments]
    return project, run(command, project, PYTHONPATH="src", **environment)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return record_library(tmp_path_factory.mktemp("recorded"), CUBINET_DEVICE="cpu")


def test_what_a_failing_command_and_its_children_used_is_written(recorded):
    project, result = recorded
    assert result.returncode == 3, result.stderr
    assert kernels(project) == RECORDED


def test_kernels_with_no_name_are_listed(recorded):
    report = recorded[1].stderr.partition("Could not be named")[2]
    assert re.search(r"gpu.py:\d+: doubled: .*make_doubled.*changes its parameter 'factor'", report)
    assert re.search(r"gpu.py:\d+: local: no module holds it", report)


def test_the_simulator_records_the_same(tmp_path):
    project, result = record_library(tmp_path, **SIMULATOR)
    assert kernels(project) == RECORDED, result.stderr


@pytest.mark.gpu
def test_a_gpu_records_the_same(tmp_path):
    project, result = record_library(tmp_path, "no children")
    assert kernels(project) == {k: v for k, v in RECORDED.items() if k != "in_child"}, result.stderr


CALLS = """
import numpy as np
from shapes._kernels import mixed, scale_3_float32, shift
from shapes.options import Mode, Point
x, y, out = np.zeros(2, "f4"), np.full(1, 0.1), np.zeros(1)
records = np.array([(0, 0.5)], np.dtype([("tag", "i1"), ("weight", "f8")], align=True))
shift[1, 2](x, 1)
scale_3_float32[1, 1](y)
mixed[1, 1](out, records, np.ones(1), np.array(2.0), (1, (2.0, 3.0)), Point(1.0, 2), Mode.DOUBLE)
assert (x.tolist(), y[0], out[0]) == ([101, 101], np.float32(0.1 * 3), 9.5)
strided = np.zeros(4, "c8")[::2]
shift[1, 2](strided, 1j)
assert strided.tolist() == [100 + 1j] * 2
"""


def test_the_recording_builds_and_the_launchers_line_completes_it(recorded, tmp_path):
    project = shutil.copytree(recorded[0], tmp_path / "project")

    def build_and_call():
        site = link_module(compile_project(project), tmp_path)
        shutil.copytree(project / "src", site, dirs_exist_ok=True)
        return run([sys.executable, "-c", CALLS], site)

    *message, line = build_and_call().stderr.splitlines()
    assert "add this line" in message[-1], message
    settings = (project / "pyproject.toml").read_text()
    last = '"(int64[::1], int64)",\n'
    (project / "pyproject.toml").write_text(settings.replace(last, f"{last}{line}\n"))
    result = build_and_call()
    assert result.returncode == 0, result.stderr


def test_declared_signatures_and_another_sitecustomize_are_respected(tmp_path):
    files = {
        "pyproject.toml": """
            [tool.cubinet.modules.mine]
            sources = ["script.py"]
            """,
        "custom/sitecustomize.py": "MARK = 1",
        "script.py": """
            import sitecustomize, cubinet, numpy as np
            from numba import cuda
            @cubinet.export("(f4[::1],)")
            @cuda.jit
            def fill(x): x[0] = sitecustomize.MARK
            for kind in "f4", "f8":
                fill[1, 1](np.zeros(1, kind))
            """,
    }
    command = [*RECORD, "sh", "-c", '"$0" script.py', sys.executable]
    result = run(command, write_files(tmp_path, files), PYTHONPATH="custom", **SIMULATOR)
    assert result.returncode == 0, result.stderr
    assert kernels(tmp_path) == {"fill": {"signatures": ["(float64[::1])"]}}


def test_an_interrupted_command_is_written_down(tmp_path):
    files = {
        "pyproject.toml": "",
        "lib/__init__.py": "from numba import cuda\n@cuda.jit\ndef k(a): pass",
    }
    code = "import lib, time; lib.k[1, 1](1); print(flush=True); time.sleep(60)"
    with subprocess.Popen(
        [*RECORD, sys.executable, "-c", code],
        cwd=write_files(tmp_path, files),
        env=os.environ | SIMULATOR,
        stdout=subprocess.PIPE,
        start_new_session=True,
        # A shell's background job, as this run may be, passes on that it ignores the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert kernels(tmp_path) == {"k": {"from": "lib:k", "signatures": ["(int64)"]}}


@pytest.mark.parametrize(
    ("settings", "program", "message"),
    [("[tool", "touch", "not valid TOML"), ("", "no-such-program", "cannot run 'no-such-program'")],
)
def test_a_mistake_stops_it_before_the_command(tmp_path, settings, program, message):
    result = run([*RECORD, program, "ran"], write_files(tmp_path, {"pyproject.toml": settings}))
    assert result.returncode == 1
    assert message in result.stderr
    assert os.listdir(tmp_path) == ["pyproject.toml"]
