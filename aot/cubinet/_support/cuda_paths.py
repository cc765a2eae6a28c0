"""Find the CUDA toolkit's files, in this environment's wheels or on the system."""

import ctypes
import functools
import os
import site
import sys
from contextlib import AbstractContextManager
from importlib import metadata
from pathlib import Path

from cuda import pathfinder

from .errors import BuildError
from .patches import replaced


def load(*libraries: str) -> None:
    """Load libraries such as "nvvm". Whoever asks cuda.pathfinder for them later gets these."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    if home and not any(any(Path(each).glob("nvidia/**/libnvvm.so*")) for each in _wheel_folders()):
        _load_from(Path(home))
    try:
        with _searching_wheels():
            for library in libraries:
                pathfinder.load_nvidia_dynamic_lib(library)
        libdevice()
    except (pathfinder.DynamicLibNotFoundError, pathfinder.BitcodeLibNotFoundError) as error:
        raise BuildError(
            f"no CUDA toolkit was found ({str(error).splitlines()[0][:100]}).\n"
            "Install NVIDIA's compiler wheels, which need no GPU; cubinet's cu12 extra does too:\n"
            '  pip install "numba-cuda[cu12]" "cuda-toolkit[nvjitlink]==12.9.*"\n'
            "Or set CUDA_HOME to a toolkit of the same major version as cuda-bindings "
            f"({metadata.version('cuda-bindings')})."
        ) from None


@functools.cache
def libdevice() -> bytes:
    with _searching_wheels():
        return Path(pathfinder.find_bitcode_lib("device")).read_bytes()


def cudadevrt() -> bytes:
    try:
        with _searching_wheels():
            return Path(pathfinder.find_static_lib("cudadevrt")).read_bytes()
    except pathfinder.StaticLibNotFoundError:
        raise BuildError("grid sync needs libcudadevrt.a, which the toolkit lacks.") from None


@functools.cache
def include_dirs() -> tuple[str, ...]:
    with _searching_wheels():
        found = map(pathfinder.find_nvidia_header_directory, ("cudart", "nvcc", "cccl"))
        return tuple(folder for folder in found if folder)


def _searching_wheels() -> AbstractContextManager[None]:
    """Let cuda.pathfinder see NVIDIA's wheels wherever Python would import them from.

    It searches `site.getsitepackages()`, which under pip's build isolation is the outer
    environment, not the one that holds the build's requirements.
    """
    return replaced(site, "getsitepackages", lambda prefixes=None: _wheel_folders())


def _wheel_folders() -> list[str]:
    return [entry for entry in sys.path if Path(entry, "nvidia").is_dir()]


def _load_from(home: Path) -> None:
    """cuda.pathfinder keeps what is loaded, but else prefers the system's default toolkit."""
    for pattern in (
        "nvvm/lib64/libnvvm.so*",
        "lib64/libnvJitLink.so.*",
        "lib64/libnvrtc-builtins.so.*",
        "lib64/libnvrtc.so.*",
    ):
        for path in sorted(home.glob(pattern))[:1]:
            ctypes.CDLL(str(path))
