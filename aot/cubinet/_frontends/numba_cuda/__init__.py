"""The front end for numba-cuda. The only package that imports Numba.

process, worker   lower a project's module, in a process of its own
running, live     prepare the running process, and lower a kernel of it
discovery         find the kernels, with their signatures
lowering          make the IR of one signature
parameter_layout  say how Numba passes each type
patches           all changes to Numba's private names
"""

from importlib import metadata
from pathlib import Path


def tools() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("numba-cuda", "numba", "llvmlite", "numpy")}


def include_dirs() -> tuple[str, ...]:
    """The headers of Numba's own C++ helpers, found without importing it."""
    home = Path(str(metadata.distribution("numba-cuda").locate_file("numba_cuda/numba/cuda")))
    toolkit = metadata.version("cuda-bindings").partition(".")[0]
    return str(home / "include" / toolkit), str(home / "memory_management")
