"""The C++ examples of docs/guides/cmake-and-cpp.md, which need nvcc, run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "guides" / "cmake-and-cpp.md"


def blocks(language):
    return re.findall(rf"```{language}\b.*?\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_examples_compile_and_link(tmp_path):
    scheduler, launch = blocks("cpp")
    (tmp_path / "device").mkdir()
    (tmp_path / "device/physics.py").write_text(blocks("python")[0])
    (tmp_path / "pyproject.toml").write_text(blocks("toml")[0])
    (tmp_path / "scheduler.cu").write_text(scheduler)
    (tmp_path / "launch.c").write_text(
        '#include <cuda.h>\n#include "out/mylib._kernels/kernels.h"\n'
        f"void launch(float *x, int n, CUstream stream) {{\n{launch}}}\n"
    )
    script = blocks("sh")[1] + "nvcc -c -Xcompiler=-Wall,-Werror launch.c"
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    linked = (tmp_path / "linked.cubin").read_bytes()
    assert b".text.step" in linked and b".text.move" in linked
