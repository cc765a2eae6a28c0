"""Identical bytes, and `cubinet verify`."""

import os
import re
import sys

import pytest

from cubinet import _cli
from cubinet._packaging import wheel as wheel_builder
from support import projects
from support.projects import EXTENSION, SAMPLE, files_of, repack

OTHER_CIRCUMSTANCES = {
    "umask": 0o077,
    "env": {
        "CCACHE_DISABLE": "1",
        "LC_ALL": "C",
        "TZ": "Asia/Kathmandu",
        "USER": "another",
        "PYTHONHASHSEED": "7",
        "NUMBA_OPT": "0",
        "NUMBA_CUDA_DEBUGINFO": "1",
    },
}


def elsewhere(directory):
    root = projects.write(directory).rename(directory / "it's #1 & $HOME")
    for path in root.rglob("*.*"):
        path.chmod(0o600)
        os.utime(path, (10**9, 10**9))
    return root


def test_a_build_in_other_circumstances_and_with_no_cache_gives_the_same_bytes(wheel, tmp_path):
    options = OTHER_CIRCUMSTANCES | {"cwd": elsewhere(tmp_path)}
    options["env"] = options["env"] | {"CUBINET_CACHE_DIR": str(tmp_path / "cache")}
    options["env"]["CCACHE_DISABLE"] = "1"
    done = projects.cubinet("verify", wheel, "--jobs", 1, **options)
    assert done.stdout == f"{wheel} is identical to a fresh build.\n"
    assert not (tmp_path / "cache").exists()


def test_so_does_an_sdist(tmp_path):
    command = sys.executable, "-c", "import cubinet.backend as b; b.build_sdist('dist')"
    first, second = projects.write(tmp_path / "first"), elsewhere(tmp_path)
    projects.run(*command, cwd=first)
    for _ in range(2):
        projects.run(*command, cwd=second, **OTHER_CIRCUMSTANCES)
    name = "dist/mylib-1.0.tar.gz"
    assert (first / name).read_bytes() == (second / name).read_bytes()


@pytest.fixture
def complaints(monkeypatch, capsys):
    """What `verify` says of a wheel, when the rebuild gives another that is at hand."""

    def verify(given, rebuilt):
        monkeypatch.setattr(wheel_builder, "build", lambda *_: rebuilt)
        with pytest.raises(SystemExit, match="1"):
            _cli.main(["verify", str(given)])
        return [line.strip() for line in capsys.readouterr().err.splitlines()]

    return verify


def test_a_changed_helper_is_named_with_the_kernel_that_it_changes(wheel, tmp_path, complaints):
    edits = {"src/mylib/tuning.py": SAMPLE["src/mylib/tuning.py"].replace("10", "20")}
    assert complaints(wheel, projects.build(projects.write(tmp_path, edits)))[1:] == [
        "mylib._kernels: source src/mylib/tuning.py differs",
        "mylib._kernels: kernel axpy: captured SHIFT is 10 in the wheel, and 20 here",
        "mylib._kernels: kernel axpy(float32, float32[::1], float32[::1]) has other code for "
        "compute_80, cpu, sm_80",
        "file mylib/tuning.py differs",
    ]


def test_a_tool_of_another_version_is_named(wheel, tmp_path, complaints):
    extension = re.sub(rb'"numba":"0', b'"numba":"9', files_of(wheel)[EXTENSION])
    extension = extension.replace(b"GCC: ", b"XCC: ")
    said = complaints(repack(wheel, tmp_path, {EXTENSION: extension}), wheel)
    assert re.match(r"tool C compiler is XCC: .* in the wheel, and GCC: .* here", said[1])
    assert re.match(r"mylib._kernels: tool numba is 9\.\S+ in the wheel, and 0\.\S+ here", said[2])


def test_changed_added_and_removed_files_are_named(wheel, tmp_path, complaints):
    extension = files_of(wheel)[EXTENSION].replace(b"The launcher", b"The LAUNCHER")
    changes = {EXTENSION: extension, "extra.pth": b"", "mylib/tuning.py": None}
    assert complaints(repack(wheel, tmp_path, changes), wheel)[1:] == [
        "file extra.pth is only in the wheel",
        "file mylib/tuning.py is only in the rebuild",
        f"file {EXTENSION} differs",
    ]


def test_bytes_outside_the_files_count_too(wheel, tmp_path, complaints):
    (tmp_path / wheel.name).write_bytes(b"#!/bin/sh\n" + wheel.read_bytes())
    assert "every file is the same, but" in complaints(tmp_path / wheel.name, wheel)[1]
