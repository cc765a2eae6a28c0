"""A finding of `cubinet build --check` becomes the error that JAX raises."""

import os
import subprocess
import sys
import zipfile

import pytest

from support import compiling, native

SOURCE = """
@cubinet.export("(f4[::1], f4[::1], i8)", shapes={"x": "n", "y": "n"}, over="n", outputs=["y"])
@cuda.jit
def shift(x, y, by):
    i = cuda.grid(1)
    if i < len(y):
        y[i] = x[i + by]
"""
PROGRAM = """
import jax.numpy as jnp, pytest, sample

shift = sample.shift.jax_op()
with pytest.raises(Exception, match=r"(?s)CheckError: .*'x'.*device_code.py:7, in shift"):
    shift(jnp.ones(5), by=1).block_until_ready()
assert shift(jnp.arange(3.0), by=-1).tolist() == [2, 0, 1]
"""


def test_an_op_fails_with_the_finding(tmp_path):
    pytest.importorskip("jax")
    project = compiling.write_project(SOURCE, tmp_path, ["cpu"])
    environment = os.environ | native.KEPT_CACHE | {"JAX_PLATFORMS": "cpu"}
    build = [sys.executable, "-m", "cubinet", "build", "--check", project]
    subprocess.run(build, env=environment, check=True)
    (wheel,) = project.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, cwd=site, check=True)
