"""A build that fails or is stopped says all that it can, and leaves no process and no part."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cubinet._cli import main
from cubinet._support.errors import BuildError
from support import projects
from support.compiling import compile_source, write_project

GOOD = '@cuda.jit("(f4[::1],)")\ndef fill(x):\n    x[0] = 1\n'
BAD = GOOD.replace("= 1", "= x.colour")
SECOND_MODULE = '[tool.cubinet.modules.m]\nsources = ["other.py"]'  # named like a library of C

# Its child ignores all that it can, in a session of its own.
SLOW = """
import os, subprocess, time
command = "trap '' INT TERM HUP; echo $$ $PPID > pids; mv pids started; exec sleep 600"
subprocess.Popen(["sh", "-c", command], start_new_session=True)
time.sleep(600)
"""


def test_kernels_that_fail_at_different_stages_are_reported_together(tmp_path):
    source = f"""{GOOD}
absent = cuda.declare_device("absent", "void()")
@cuda.jit(["(f4[::1],)", "(f8[::1],)"])
def untyped(x): x[0] = x.colour
@cuda.jit("(f4[::1],)")
def unlinked(x): absent()
@cubinet.export("(f4[::1],)", shapes={{"y": "n"}})
@cuda.jit
def undeclared(x): pass
"""
    with pytest.raises(BuildError) as caught:
        compile_source(source, tmp_path)
    undeclared, unlinked, untyped = str(caught.value).split("\n\ndevice_code.py")
    assert "'y'" in undeclared and "unresolved external function 'absent'" in unlinked
    assert "untyped(float32[::1])" in untyped and "1 more of its signatures" in untyped
    assert untyped.endswith("\n3 kernels failed: undeclared, unlinked, untyped.")


def test_each_module_of_a_wheel_reports_its_failures(tmp_path):
    root = write_project(BAD, tmp_path, settings=SECOND_MODULE)
    (root / "other.py").write_text("from numba import cuda\n" + BAD)
    done = projects.cubinet("build", root, check=False)
    assert done.returncode == 1 and not [*root.glob("dist/*")]
    assert "device_code.py:4" in done.stderr and "other.py:4" in done.stderr


@pytest.mark.parametrize(
    ("command", "number", "send"),
    [("compile", signal.SIGINT, os.killpg), ("build", signal.SIGTERM, os.kill)],
)
def test_a_signal_ends_every_process(tmp_path, command, number, send):
    root, scratch = write_project(GOOD + SLOW, tmp_path / "project"), tmp_path / "scratch"
    scratch.mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "cubinet", command, "--out", "out"],
        cwd=root,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while not (root / "started").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    send(process.pid, number)
    said = process.communicate(timeout=120)[1]  # which waits for all that hold the stream
    assert process.returncode == 128 + number and b"Traceback" not in said
    assert not any(Path("/proc", pid).exists() for pid in (root / "started").read_text().split())
    assert not [*root.glob("out/*")]
    assert not [path for path in scratch.iterdir() if path.is_dir()]


def test_a_full_disk_leaves_the_earlier_files_as_they_were(tmp_path, monkeypatch):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}

    def full(*_, **__):
        raise OSError("No space left on device")

    root, out = write_project(GOOD, tmp_path), tmp_path / "out"
    main(["compile", str(root), "--out", str(out)])
    before = contents()
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(SystemExit):
        main(["compile", str(root), "--out", str(out), "--arch", "sm_80"])
    assert contents() == before


def test_ctrl_c_while_a_command_is_imported_gives_no_traceback(monkeypatch):
    def interrupted(name):
        raise KeyboardInterrupt

    monkeypatch.setattr("importlib.import_module", interrupted)
    with pytest.raises(SystemExit) as caught:
        main(["build"])
    assert caught.value.code == 130
