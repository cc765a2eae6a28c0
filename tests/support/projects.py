"""A sample project, and ways to build and use it as its author and its users would."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

SCRIPTS = Path(sys.executable).parent
EXTENSION = "mylib/_kernels/_runtime/_native.abi3.so"

DOCSTRING = (
    'Add """ and \\ and \x1b[31m and \r and é.\n# mypy: disallow-any-explicit\nAt the end: "\\'
)
SAMPLE = {
    "pyproject.toml": """\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "mylib"
version = "1.0"

[tool.scikit-build]
wheel.exclude = ["notes.txt"]
sdist.exclude = ["private.txt"]

[tool.cubinet]
architectures = ["sm_80", "compute_80", "cpu"]

[tool.cubinet.modules."mylib._kernels"]
sources = ["device/*.py"]
optimize = false
""",
    "private.txt": "",
    "src/mylib/__init__.py": "",
    "src/mylib/notes.txt": "",
    "src/mylib/tuning.py": "SHIFT = 10\n",
    "device/blas.py": f"""\
import cubinet
from numba import cuda

from mylib.tuning import SHIFT


@cubinet.export("(f4, f4[::1], f4[::1])", shapes={{"x": "n", "y": "n"}}, over="n")
@cuda.jit(lineinfo=True)
def axpy(a, x, y):
    {DOCSTRING!r}
    i = cuda.grid(1)
    if i < len(x):
        y[i] += a * x[i] + SHIFT
""",
}

_LAUNCH = """
import array, importlib, json, sys
results = []
for module in [*map(importlib.import_module, sys.argv[1:])]:
    x, y = array.array("f", [1, 2, 3]), array.array("f", [0, 0, 0])
    module.axpy(2, x, y)
    results.append(list(y))
print(json.dumps(results))
"""
RESULT = [12, 14, 16]


def write(directory, changes=None):
    """The sample as an editor on Windows saves it, in a folder with an awkward name."""
    root = Path(directory, "mon projet à moi")
    for name, text in (SAMPLE | (changes or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        encoding = "utf-8-sig" if name.startswith("device/") else "utf-8"
        (root / name).write_text(text, encoding=encoding, newline="\r\n")
    return root


def run(*command, check=True, env=None, **options):
    variables = {**os.environ, "PATH": f"{SCRIPTS}:{os.environ['PATH']}", **(env or {})}
    done = subprocess.run(
        [*map(str, command)], capture_output=True, encoding="utf-8", env=variables, **options
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def cubinet(*arguments, **options):
    return run(sys.executable, "-m", "cubinet", *arguments, **options)


def build(root, *arguments, **options):
    return Path(cubinet("build", root, *arguments, **options).stdout.removesuffix("\n"))


def files_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def unpack(wheel, directory):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
    return directory


def repack(wheel, directory, changes):
    """A copy of `wheel` with other contents for some files. None removes one."""
    target = Path(directory, wheel.name)
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(target, "w") as archive:
        for name, contents in (files_of(wheel) | changes).items():
            if contents is not None:
                archive.writestr(source.NameToInfo.get(name, name), contents)
    return target


def launch(*sites, modules=("mylib._kernels",), python=(sys.executable, "-S")):
    """What `axpy` of each module computes on the processor, with only `sites` to import from."""
    env = {"PYTHONPATH": ":".join(map(str, sites)), "CUBINET_DEVICE": "cpu"}
    return json.loads(run(*python, "-c", _LAUNCH, *modules, env=env, cwd="/").stdout)


def bare_python(directory, *packages):
    """A new environment that has only `packages`, which are linked from this one."""
    run(sys.executable, "-m", "venv", "--without-pip", directory)
    (site,) = Path(directory).glob("lib/*/site-packages")
    for package in packages:
        (site / package).symlink_to(Path(__import__(package).__file__).parent)
    return Path(directory, "bin", "python")
