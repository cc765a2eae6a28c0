"""`cubinet run` itself: the command's processes, the launcher, and the cache."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cubinet._run import launcher
from support import native

KERNEL = """
import json, os, sys
import numpy as np
from numba import cuda

STEP = int(sys.argv[1])

@cuda.jit("i8(i8)", device=True)
def scaled(i):
    return STEP * i + np.uint64(np.float64(i)) % 7 * 0

@cuda.jit
def count(out):
    out[cuda.grid(1)] = scaled(cuda.grid(1))

count[128, 1](np.zeros(128, "f4"))
count[128, 1](out := np.zeros(128))
sys.stdout.write(json.dumps([out[1], "cubinet._run.stages" in sys.modules]) + "\\n")
"""
OTHER_NUMBA = """
import numba_cuda
numba_cuda.__version__ = "0.99.0"
from numba import cuda
print(cuda.is_available(), hasattr(cuda.dispatcher._LaunchConfiguration, "_cubinet_launch"))
"""


def run(*command, cwd=None, **variables):
    environment = os.environ | native.KEPT_CACHE | {"CUDA_VISIBLE_DEVICES": ""} | variables
    line = [sys.executable, "-m", "cubinet", "run", "--", *command]
    return subprocess.run(line, env=environment, cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def own_cache(tmp_path):
    """An empty cache, but for the launcher."""
    assert run("true").returncode == 0
    kept = Path(native.KEPT_CACHE["CUBINET_CACHE_DIR"], "run", launcher._digest())
    shutil.copytree(kept, tmp_path / "a cäche" / "run" / kept.name)
    return {"CUBINET_CACHE_DIR": str(tmp_path / "a cäche")}


def test_a_warm_run_compiles_nothing_but_warns_and_a_change_is_seen(tmp_path, own_cache):
    def results(*command, warnings=1):
        done = run(*command, cwd=tmp_path, **own_cache)
        assert done.returncode == 0, done.stderr
        assert done.stderr.count("warning: kernel.py:10: count mixes a uint64") == warnings
        return list(map(json.loads, done.stdout.splitlines()))

    (tmp_path / "kernel.py").write_text(KERNEL)
    program, mpiexec = [sys.executable, "kernel.py"], Path(sys.executable).with_name("mpiexec")
    assert results(*program, "2") == [[2, True]]
    assert results(mpiexec, "-n", "2", *program, "2", warnings=2) == [[2, False], [2, False]]
    assert results(*program, "3") == [[3, True]]
    (tmp_path / "kernel.py").write_text(KERNEL.replace("* 0", "* 0  # cubinet: ignore[unsigned]"))
    assert results(*program, "3", warnings=0) == [[3, True]]


def test_the_command_keeps_its_status_its_signals_and_its_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("STATUS = 7")
    code = "import sitecustomize, sys; sys.exit('numpy' in sys.modules or sitecustomize.STATUS)"
    assert run(sys.executable, "-c", code, PYTHONPATH=str(tmp_path)).returncode == 7
    assert run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_a_missing_command_or_compiler_is_named(tmp_path):
    done = run("no such program")
    assert done.returncode == 127
    assert "cannot run 'no such program'" in done.stderr
    assert run(str(tmp_path)).returncode == 126
    done = run("true", CUBINET_CACHE_DIR=str(tmp_path), CC="no-such-compiler")
    assert done.returncode == 1
    assert "found no C compiler" in done.stderr


def test_a_cache_that_cannot_be_written_does_not_stop_the_command(tmp_path):
    (tmp_path / "file").touch()
    done = run("true", CUBINET_CACHE_DIR=str(tmp_path / "file"))
    assert done.returncode == 0
    assert "cache cannot be written" in done.stderr


def test_a_damaged_launcher_is_not_loaded(own_cache):
    assert run("true", CC="false", **own_cache).returncode == 0
    (extension,) = Path(own_cache["CUBINET_CACHE_DIR"]).rglob("*.so")
    extension.write_bytes(extension.read_bytes()[:4096])
    assert (
        "compiles its launcher once, and false failed"
        in run("true", CC="false", **own_cache).stderr
    )


def test_it_steps_aside_under_a_numba_that_it_does_not_know():
    done = run(sys.executable, "-c", OTHER_NUMBA)
    assert done.stdout == "False False\n"
    assert "to Numba's JIT, because it does not know numba-cuda 0.99.0" in done.stderr
