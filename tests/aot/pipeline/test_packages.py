"""A module that names another package's kernels is tied to that package's version."""

import subprocess
import sys

from support.compiling import compile_project, link_module
from support.discovering import write_files

FILES = {
    "installed/phys/__init__.py": """
        from numba import cuda
        @cuda.jit("(f8[::1],)")
        def fall(v):
            v[0] += 9.81
        """,
    "installed/Phys_Lib-1.0.dist-info/RECORD": "phys/__init__.py,,\n",
    "installed/other-3.dist-info/RECORD": "other/phys/__init__.py,,\n",
    "project/pyproject.toml": """
        [tool.cubinet]
        architectures = ["cpu"]
        [tool.cubinet.modules.mine.kernels.fall]
        from = "phys:fall"
        """,
}


def test_an_upgrade_of_the_package_is_a_warning_and_its_absence_is_not(tmp_path, monkeypatch):
    installed = write_files(tmp_path, FILES) / "installed"
    monkeypatch.setenv("PYTHONPATH", str(installed))
    module = compile_project(tmp_path / "project")
    assert module.manifest["packages"] == {"Phys_Lib": "1.0"}
    site = link_module(module, tmp_path)

    def import_says():
        command = [sys.executable, "-c", "from mine import fall"]
        return subprocess.run(command, cwd=site, check=True, capture_output=True, text=True).stderr

    assert import_says() == ""
    (installed / "Phys_Lib-1.0.dist-info").rename(installed / "phys_lib-1.1.dist-info")
    assert "<string>:1: RuntimeWarning: mine holds kernels of Phys_Lib 1.0, but" in import_says()
    monkeypatch.delenv("PYTHONPATH")
    assert import_says() == ""
