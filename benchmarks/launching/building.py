"""Build a module of kernels with `cubinet build`, and install it as pip would."""

import argparse
import compileall
import mmap
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PROJECT = """\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "{name}"
version = "1.0"

[tool.cubinet.modules.{name}]
sources = ["device.py"]
"""
KERNELS = Path(__file__).with_name("kernels.py")


def work_directory(description: str) -> Path:
    """Parse the command line that the launch benchmarks share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, help="keep builds here, and use those already here")
    work: Path = parser.parse_args().work or Path(tempfile.mkdtemp(prefix="cubinet-benchmark-"))
    work.mkdir(parents=True, exist_ok=True)
    return work.resolve()


def architecture() -> str:
    """That of the first GPU. Asked of nvidia-smi, so that this process needs no context."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    return "sm_" + subprocess.check_output(query, text=True).split()[0].replace(".", "")


def write_project(work: Path, name: str, source: str) -> Path:
    project = work / name
    project.mkdir(exist_ok=True)
    (project / "pyproject.toml").write_text(PROJECT.format(name=name))
    (project / "device.py").write_text(source)
    return project


def install(work: Path, name: str, source: str | None = None, arch: str | None = None) -> None:
    """Make the kernels in `source` importable as the module `name`, by default for the GPU.

    With no `source`, the project is written already.
    """
    project, site = work / name, work / "site"
    if not (site / name).exists():
        if source is not None:
            write_project(work, name, source)
        arch = arch or architecture()
        build = ["build", str(project), "--out", str(project / "dist"), "--arch", arch]
        subprocess.run([sys.executable, "-m", "cubinet", *build], check=True, stdout=sys.stderr)
        with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
            wheel.extractall(site)
    compileall.compile_dir(site / name, quiet=1)
    sys.path.append(str(site))


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
