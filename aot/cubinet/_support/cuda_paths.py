"""Choose one CUDA toolkit, among this environment's wheels or on the system, and find its files.

cuda.pathfinder looks for each file on its own, so beside PyTorch it mixes two toolkits. Here the
toolkit is the one that has NVVM, which only a compiler's installation brings.
"""

import ctypes
import functools
import glob
import os
import site
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from .errors import BuildError
from .patches import replaced

COMPILERS = ("nvvm", "nvJitLink", "nvrtc")

# Where each file lies, below a folder `nvidia` of wheels, and below a toolkit's own folder.
_WHEELS = {
    12: {
        "nvvm": "cuda_nvcc/nvvm/lib64/libnvvm.so*",
        "nvJitLink": "nvjitlink/lib/libnvJitLink.so.12",
        "nvrtc": "cuda_nvrtc/lib/libnvrtc.so.12",
        "libdevice": "cuda_nvcc/nvvm/libdevice/libdevice.10.bc",
        "cudadevrt": "cuda_runtime/lib/libcudadevrt.a",
        "cudart": "cuda_runtime/include/cuda_runtime.h",
        "nvcc": "cuda_nvcc/include/crt",
        "cccl": "cuda_cccl/include/cuda",
    },
    13: {
        "nvvm": "cu13/lib/libnvvm.so*",
        "nvJitLink": "cu13/lib/libnvJitLink.so.13",
        "nvrtc": "cu13/lib/libnvrtc.so.13",
        "libdevice": "cu13/nvvm/libdevice/libdevice.10.bc",
        "cudadevrt": "cu13/lib/libcudadevrt.a",
        "cudart": "cu13/include/cuda_runtime.h",
        "nvcc": "cu13/include/crt",
        "cccl": "cu13/include/cccl/cuda",
    },
}
_INSTALLED = {
    "nvvm": "nvvm/lib64/libnvvm.so* lib*/libnvvm.so*",
    "nvJitLink": "lib*/libnvJitLink.so.*",
    "nvrtc": "lib*/libnvrtc.so.*",
    "libdevice": "nvvm/libdevice/libdevice.10.bc",
    "cudadevrt": "lib*/libcudadevrt.a",
    "cudart": "include/cuda_runtime.h",
    "nvcc": "include/crt",
    "cccl": "include/cccl/cuda include/cuda",
}


@functools.cache
def files() -> dict[str, Path]:
    """The toolkit's files, by the names in the tables above. Some may be missing."""
    usual = int(metadata.version("cuda-bindings").partition(".")[0])  # an extra chooses it
    folders = [Path(entry, "nvidia").absolute() for entry in sys.path]
    wheels = {major: _find(folders, layout) for major, layout in _WHEELS.items()}
    if "nvvm" in wheels[usual]:
        return wheels[usual]
    # Installing PyTorch afterwards replaces cuda-bindings, and leaves the extra's compilers.
    for found in wheels.values():
        if found.keys() >= {*COMPILERS}:
            return found
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    found = _installed_at([Path(home).absolute()] if home else [])
    if "nvvm" not in found and (nvvm := _on_the_system("nvvm")):
        root = [p for p in nvvm.resolve().parents if (p / "nvvm" / "libdevice").is_dir()][:1]
        found = _installed_at(root) | {"nvvm": nvvm}
    return wheels[usual] | found  # a partial installation may rely on wheels for the rest


@functools.cache
def library(name: str) -> ctypes.CDLL:
    """One of `COMPILERS`, even if the process holds another toolkit's as well."""
    path = _required(name)
    try:
        # NVRTC opens this one by its bare name.
        for needed in path.parent.glob("libnvrtc-builtins.so.*") if name == "nvrtc" else ():
            ctypes.CDLL(str(needed))
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(f"the CUDA toolkit's {name} does not load: {error}") from None


def load(*libraries: str) -> None:
    """Have Numba use these of `COMPILERS` too. Call it before anything else loads one."""
    from cuda import pathfinder

    for name in libraries:
        library(name)
    for name in libraries:  # it takes a library that is loaded, and keeps to that
        pathfinder.load_nvidia_dynamic_lib(name)


def major_version() -> int:
    major = ctypes.c_int()
    library("nvrtc").nvrtcVersion(ctypes.byref(major), ctypes.byref(ctypes.c_int()))
    return major.value


@functools.cache
def libdevice() -> bytes:
    return _required("libdevice").read_bytes()


def cudadevrt() -> bytes:
    if (path := files().get("cudadevrt") or _on_the_system("cudadevrt")) is None:
        raise BuildError("grid sync needs libcudadevrt.a, which the toolkit lacks.")
    return path.read_bytes()


@functools.cache
def include_dirs() -> tuple[str, ...]:
    found = files()
    names = ("cudart", "nvcc", "cccl")
    if "cudart" in found:
        return tuple(str(found[name].parent) for name in names if name in found)
    return tuple(str(folder) for folder in map(_on_the_system, names) if folder)


def _required(name: str) -> Path:
    if path := files().get(name) or _on_the_system(name):
        return path
    seen = "".join(f"\n  {each}: {files()[each]}" for each in COMPILERS if each in files())
    raise BuildError(
        f"no CUDA toolkit was found: {name} is missing.{seen and f' There is only:{seen}'}\n"
        "Install NVIDIA's compiler wheels, which need no GPU; cubinet's cu12 extra does too:\n"
        '  pip install "numba-cuda[cu12]" "cuda-toolkit[nvjitlink]==12.9.*"\n'
        "Or set CUDA_HOME to a toolkit that has NVVM, NVRTC and nvJitLink."
    )


def _installed_at(roots: list[Path]) -> dict[str, Path]:
    by_machine = [folder for root in roots for folder in sorted(root.glob("targets/*-linux"))]
    return _find([*roots, *by_machine], _INSTALLED)


def _find(folders: Iterable[Path], layout: Mapping[str, str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in filter(os.path.isdir, folders):
        for name, patterns in layout.items():
            for pattern in patterns.split():
                for match in sorted(glob.glob(pattern, root_dir=folder))[:1]:
                    found.setdefault(name, folder / match)
    return found


def _on_the_system(name: str) -> Path | None:
    """What cuda.pathfinder finds outside wheels: in conda's folders, or on the linker's path."""
    from cuda import pathfinder

    finders: dict[str, Callable[[str], str | None]] = {
        **dict.fromkeys(COMPILERS, lambda _: pathfinder.load_nvidia_dynamic_lib(name).abs_path),
        "libdevice": lambda _: pathfinder.find_bitcode_lib("device"),
        "cudadevrt": lambda _: pathfinder.find_static_lib(name),
    }
    # Each of its errors for a missing file is a RuntimeError.
    with replaced(site, "getsitepackages", lambda prefixes=None: []), suppress(RuntimeError):
        if path := finders.get(name, pathfinder.find_nvidia_header_directory)(name):
            return Path(path)
    return None
