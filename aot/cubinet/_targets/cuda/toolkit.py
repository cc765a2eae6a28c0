"""Find NVIDIA's compilers, in this environment's wheels or on the system."""

import ctypes
import functools
import os
import site
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from cuda import pathfinder

from ... import __version__
from ..._support.errors import BuildError

_PACKAGES = ("numba-cuda", "numba", "llvmlite", "numpy")


@dataclass(frozen=True)
class Toolkit:
    version: tuple[int, int]
    architectures: frozenset[int]
    tools: dict[str, str]  # every tool that decides an image -> its version


@functools.cache
def expose_wheels() -> None:
    """Let cuda.pathfinder see NVIDIA's wheels wherever Python would import them from.

    It searches `site.getsitepackages()`, which under pip's build isolation is the outer
    environment, not the one that holds the build's requirements.
    """
    folders = [entry for entry in sys.path if Path(entry, "nvidia").is_dir()]
    site.getsitepackages = lambda prefixes=None: list(folders)
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    if home and not any(any(Path(each).glob("nvidia/**/libnvvm.so*")) for each in folders):
        _load_from(Path(home))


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


@functools.cache
def find() -> Toolkit:
    expose_wheels()
    try:
        for library in ("nvvm", "nvJitLink", "nvrtc"):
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
    from . import compilers

    try:
        versions = compilers.versions()
    except compilers.CompilerError as error:
        raise BuildError(
            f"the toolkit cannot compile an empty kernel: {error}\n"
            "Install NVVM and nvJitLink from one toolkit, as cubinet's cu12 and cu13 extras do."
        ) from None
    major, minor = map(int, versions["nvjitlink"].split(".")[:2])
    tools = {
        "cubinet": __version__,
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        **{package: metadata.version(package) for package in _PACKAGES},
        **versions,
    }
    return Toolkit((major, minor), compilers.architectures(), tools)


@functools.cache
def libdevice() -> bytes:
    expose_wheels()
    return Path(pathfinder.find_bitcode_lib("device")).read_bytes()


def cudadevrt() -> bytes:
    try:
        return Path(pathfinder.find_static_lib("cudadevrt")).read_bytes()
    except pathfinder.StaticLibNotFoundError:
        raise BuildError("grid sync needs libcudadevrt.a, which the toolkit lacks.") from None


@functools.cache
def include_dirs() -> tuple[str, ...]:
    found = map(pathfinder.find_nvidia_header_directory, ("cudart", "nvcc", "cccl"))
    return tuple(folder for folder in found if folder)


def major_version() -> int:
    from cuda.bindings import nvjitlink

    return int(nvjitlink.version()[0])
