"""The small project that `cubinet init` makes in an empty folder."""

import keyword
import re
import sys
import unicodedata

from .archives import Files
from .toml_text import quoted

STEPS = ["cubinet build", "pip install --force-reinstall dist/*.whl", "python example.py"]

_PYPROJECT = """\
[build-system]
requires = [{requirement}]
build-backend = "cubinet.backend"

[project]
name = "{name}"
version = "0.1.0"
requires-python = ">=3.11"

[tool.cubinet]
# Machine code for two GPUs, PTX for later ones, and code for machines with none.
architectures = ["sm_80", "sm_90", "compute_90", "cpu"]

[tool.cubinet.modules."{name}._kernels"]
sources = ["kernels/*.py"]

[tool.uv]
# `uv run` builds the kernels again when one of these changes.
cache-keys = [{{ file = "pyproject.toml" }}, {{ file = "kernels/**/*.py" }}]
"""
_KERNEL = '''\
import cubinet
from numba import cuda


@cubinet.export("(float32, float32[::1], float32[::1])", shapes={"x": "n", "y": "n"}, over="n")
@cuda.jit
def axpy(a, x, y):
    """Add `a * x` to `y`."""
    i = cuda.grid(1)
    if i < y.size:
        y[i] += a * x[i]
'''
_PACKAGE = """\
from ._kernels import axpy, cuda

__all__ = ["axpy", "cuda"]
"""
_EXAMPLE = """\
from array import array

from {name} import axpy

# NumPy's, CuPy's and PyTorch's arrays work too.
x, y = array("f", [1, 2, 3]), array("f", [10, 10, 10])
axpy(2.0, x, y)
print(y.tolist())
"""
_TAKEN = {"cubinet", "cuda", "example", "kernels", "llvmlite", "numba", "numpy", "pip", "src"}


def usable_name(wish: str) -> str:
    """One that serves for both the project and its package, and hides no other."""
    plain = unicodedata.normalize("NFKD", wish).encode("ascii", "ignore").decode().strip("_")
    if not re.fullmatch(r"[a-z]\w*", plain):
        return "mylib"
    taken = keyword.iskeyword(plain) or plain in _TAKEN or plain in sys.stdlib_module_names
    return f"my_{plain}" if taken else plain


def files(name: str, requirement: str) -> Files:
    texts = {
        "pyproject.toml": _PYPROJECT.format(name=name, requirement=quoted(requirement)),
        "kernels/axpy.py": _KERNEL,
        f"src/{name}/__init__.py": _PACKAGE,
        "example.py": _EXAMPLE.format(name=name),
        ".gitignore": "__pycache__/\n/dist/\n",
    }
    return {path: text.encode() for path, text in texts.items()}
