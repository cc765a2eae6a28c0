"""A front end that is forked behaves as one that is started anew."""

import os
from pathlib import Path

import pytest

from cubinet._model import bundle
from support import fork_server
from support.compiling import compile_source

SOURCE = """
import os, pathlib
started = pathlib.Path("/proc/self/cmdline").read_text()
pathlib.Path(os.environ["SAMPLE_NOTE"]).write_text(started)
print("imported")

@cuda.jit("(f4[::1],)")
def halve(x):
    x[cuda.grid(1)] = math.sqrt(x[0]) / 2
"""


@pytest.fixture
def build(tmp_path, monkeypatch, capfd):
    def build(name):
        monkeypatch.setenv("SAMPLE_NOTE", str(tmp_path / name))
        monkeypatch.setenv("CUBINET_CACHE_DIR", os.devnull)
        module = compile_source(SOURCE, tmp_path / "project")
        assert "imported" in "".join(capfd.readouterr())
        was_forked = Path(fork_server.__file__).name in (tmp_path / name).read_text()
        return was_forked, bundle.pack(module.manifest, module.code)

    return build


def test_a_fork_makes_the_same_bytes_as_a_new_process(build, monkeypatch):
    was_forked, made = build("first")
    assert was_forked
    monkeypatch.setenv("PYTHONHASHSEED", "7")  # which only a new process could be swayed by
    assert build("second") == (False, made)
