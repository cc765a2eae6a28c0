"""The sample project under each backend, with features that only that backend knows."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

from . import projects

MODULE = """
[tool.cubinet]
architectures = ["cpu"]

[tool.cubinet.modules."mylib._kernels"]
sources = ["device/*.py"]
optimize = false
replace_jit = true
"""
PYPROJECTS = {
    "setuptools": """\
[build-system]
requires = ["setuptools", "cubinet"]
build-backend = "setuptools.build_meta"

[project]
name = "mylib"
dynamic = ["version", "dependencies"]

[tool.setuptools]
package-data.mylib = ["table.dat"]
dynamic.version.attr = "mylib.VERSION"
dynamic.dependencies.file = "needs.txt"
""",
    "hatchling": """\
[build-system]
requires = ["hatchling", "cubinet"]
build-backend = "hatchling.build"

[project]
name = "mylib"
dynamic = ["version"]
dependencies = ["packaging>=1"]

[tool.hatch]
version.path = "src/mylib/__init__.py"
build.targets.wheel.exclude = ["notes.txt"]
build.targets.sdist.only-include = ["src"]

[tool.hatch.build.hooks.cubinet]
""",
    "cubinet": """\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "mylib"
version = "2.5"
dependencies = ["packaging>=1"]

[tool.scikit-build]
wheel.exclude = ["notes.txt"]
""",
}
FILES = {
    "needs.txt": "packaging>=1\n",
    "src/mylib/__init__.py": 'VERSION = "2.5"\n',
    "src/mylib/table.dat": "",
}


def write(directory, backend, changes=None):
    pyproject = {"pyproject.toml": PYPROJECTS[backend] + MODULE}
    return projects.write(directory, FILES | pyproject | (changes or {}))


def call(root, backend, hook, out, before="", **options):
    """Call a hook as an installer would, after the statement `before`. It prints the result."""
    name = tomllib.loads(PYPROJECTS[backend])["build-system"]["build-backend"]
    script = f"{before}\nimport {name} as b, sys; print(b.{hook}(*sys.argv[1:]))"
    arguments = [] if hook.startswith("get_requires") else [out]
    return projects.run(sys.executable, "-P", "-c", script, *arguments, cwd=root, **options)


def made(root, backend, hook, out, **options):
    Path(out).mkdir(exist_ok=True)
    call(root, backend, hook, out, **options)
    (path,) = Path(out).iterdir()
    return path


def python_beside_ours(directory):
    """A new environment that also sees the packages of this one."""
    python = projects.bare_python(directory)
    (site,) = python.parents[1].glob("lib/*/site-packages")
    outer = str(metadata.distribution("numba").locate_file(""))
    (site / "outer.pth").write_text(f"import site; site.addsitedir({outer!r})\n")
    return python
