"""A change in any file of the tool voids the cache, and makes CMake build again."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import cubinet
from cubinet._support.cache import Cache
from support.compiling import write_project

FILES = [
    Path(folder, name)
    for folder, _, names in os.walk(Path(cubinet.__file__).parent)
    for name in names
    if not folder.endswith("__pycache__")
]


def test_each_is_in_the_salt_of_the_cache(monkeypatch):
    def salt(edited):
        monkeypatch.setattr(Path, "read_bytes", lambda path: b"edit" if path == edited else b"")
        return Cache.open({}).salt

    assert {"backend.py", "prover.py", "lowering.py"} <= {file.name for file in FILES}
    assert len({*map(salt, [None, *FILES])}) == 1 + len(FILES)


def test_each_is_in_the_depfile(tmp_path):
    project = write_project('@cuda.jit("()")\ndef nothing(): pass', tmp_path, "compute_80")
    command = [
        sys.executable, "-m", "cubinet._packaging.cmake_step", "--module=sample",
        f"--project={project}", f"--work={tmp_path}", f"--package={tmp_path / 'sample'}",
        f"--machine={platform.machine()}",
    ]  # fmt: skip
    subprocess.run(command, check=True)
    listed = (tmp_path / "embedded.d").read_text().replace("\\ ", " ")
    assert [file for file in FILES if str(file) not in listed] == []
