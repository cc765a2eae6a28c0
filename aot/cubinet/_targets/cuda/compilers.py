"""NVVM, NVRTC and nvJitLink as functions from bytes to bytes.

They are called through ctypes. cuda.bindings would take whichever library of that name the process
has loaded first, which beside PyTorch is another toolkit's.
"""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from ctypes import Array, byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer
from dataclasses import dataclass

from ..._model.program import LinkInput
from ..._support import cuda_paths, interrupts
from ..._support.console import warn
from ..._support.errors import BuildError

_INPUT_TYPES = {"cubin": 1, "ptx": 2, "ltoir": 3, "fatbin": 4, "o": 5, "a": 6}  # nvJitLinkInputType

_EMPTY_KERNEL = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
define void @empty() { ret void }
!nvvm.annotations = !{!0}
!0 = !{void ()* @empty, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""


class CompilerError(BuildError):
    """One of NVIDIA's compilers refused its input. The text holds its log."""


@dataclass(frozen=True)
class Toolkit:
    version: tuple[int, int]
    architectures: frozenset[int]
    versions: dict[str, str]  # of each compiler


@functools.cache
@interrupts.deferred()
def toolkit() -> Toolkit:
    """Load the compilers, check that they belong together, and try them."""
    versions = {
        "nvvm": _signature(compile_ir([_EMPTY_KERNEL], ["-arch=compute_80"])),
        "nvrtc": _signature(compile_cuda(LinkInput("empty.cu", "cu", b" "), []).data),
    }
    major, minor = c_int(), c_int()
    _call("nvJitLink", "Version", byref(major), byref(minor))
    check_releases(versions | {"nvJitLink": f"{major.value}.{minor.value}"})
    code = compile_ir([_EMPTY_KERNEL], ["-arch=compute_80", "-gen-lto"])
    linked, _ = link([LinkInput("empty", "ltoir", code)], ["-arch=sm_80", "-lto", "-ptx"])
    versions["nvjitlink"] = _signature(linked)
    count = c_int()
    _call("nvrtc", "GetNumSupportedArchs", byref(count))
    architectures = (c_int * count.value)()
    _call("nvrtc", "GetSupportedArchs", architectures)
    return Toolkit((major.value, minor.value), frozenset(architectures), versions)


def check_releases(versions: dict[str, str]) -> None:
    """Refuse compilers that cannot work together, and warn of a mixture that can."""
    releases = {name: tuple(map(int, text.split(".")[:2])) for name, text in versions.items()}
    if len({*releases.values()}) == 1:
        return
    files, (major, minor) = cuda_paths.files(), releases["nvvm"]
    listed = "".join(
        f"\n  {name} {version}: {files.get(name, 'on the system')}"
        for name, version in versions.items()
    )
    suffix = "-cu12" * (major == 12)
    pins = (f'"nvidia-{name}{suffix}=={major}.{minor}.*"' for name in ("nvjitlink", "cuda-nvrtc"))
    text = (
        f"NVIDIA's compilers come from different toolkits:{listed}\n"
        f"Install those that go with NVVM:\n  pip install {' '.join(pins)}"
    )
    linker = releases["nvJitLink"]
    if any(other != major for other, _ in releases.values()) or linker < releases["nvvm"]:
        raise BuildError(text)
    warn(f"{text}\nUntil then, the PTX needs a driver for CUDA {linker[0]}.{linker[1]}.")


def compile_ir(modules: Iterable[str], options: Sequence[str]) -> bytes:
    """PTX, or LTO-IR with `-gen-lto`."""
    libdevice, program = cuda_paths.libdevice(), c_void_p()
    _call("nvvm", "CreateProgram", byref(program))
    try:
        for module in map(str.encode, modules):
            _call("nvvm", "AddModuleToProgram", program, *_sized(module), b"kernel")
        _call("nvvm", "VerifyProgram", program, *_counted(options))
        _call("nvvm", "LazyAddModuleToProgram", program, *_sized(libdevice), b"libdevice")
        _call("nvvm", "CompileProgram", program, *_counted(options))
        return _read("nvvm", "CompiledResult", program)
    except CompilerError as error:
        log = _text(_read("nvvm", "ProgramLog", program))
        raise CompilerError(f"NVVM failed: {log or error}") from None
    finally:
        _call("nvvm", "DestroyProgram", byref(program))


def compile_cuda(
    source: LinkInput, options: Sequence[str], include_dirs: Sequence[str] = ()
) -> LinkInput:
    """CUDA C++ to PTX, or to LTO-IR with `-dlto`."""
    if not include_dirs:
        return _run_nvrtc(source, options)
    # An `assert` in a header holds the header's path, so the folders go by names of our own.
    folders = {f"include{index}": folder for index, folder in enumerate(include_dirs)}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, folder in folders.items():
            os.symlink(folder, name)
        try:
            return _run_nvrtc(source, [*options, *(f"-I{name}" for name in folders)])
        except CompilerError as error:
            log = re.sub(r"\binclude\d+(?=/)", lambda m: folders.get(m[0], m[0]), str(error))
            raise CompilerError(log) from None


def _run_nvrtc(source: LinkInput, options: Sequence[str]) -> LinkInput:
    program = c_void_p()
    _call(
        "nvrtc", "CreateProgram", byref(program), source.data, source.name.encode(), 0, None, None
    )
    try:
        _call("nvrtc", "CompileProgram", program, *_counted(options))
        kind = "ltoir" if "-dlto" in options else "ptx"
        return LinkInput(source.name, kind, _read("nvrtc", kind.upper(), program), source.builtin)
    except CompilerError as error:
        log = _text(_read("nvrtc", "ProgramLog", program))
        raise CompilerError(f"{source.name} does not compile:\n{log or error}") from None
    finally:
        _call("nvrtc", "DestroyProgram", byref(program))


def link(inputs: Iterable[LinkInput], options: Sequence[str]) -> tuple[bytes, str]:
    """A cubin, or PTX with `-ptx`, and the linker's log."""
    linker = c_void_p()
    try:
        _call("nvJitLink", "Create", byref(linker), *_counted(options))
        for item in inputs:
            data = item.data.rstrip(b"\0") + b"\0" if item.kind == "ptx" else item.data
            kind = _INPUT_TYPES[item.kind]
            _call("nvJitLink", "AddData", linker, kind, *_sized(data), item.name.encode())
        _call("nvJitLink", "Complete", linker)
        code = _read("nvJitLink", "LinkedPtx" if "-ptx" in options else "LinkedCubin", linker)
        return code, _text(_read("nvJitLink", "InfoLog", linker))
    except CompilerError as error:
        log = linker and _text(_read("nvJitLink", "ErrorLog", linker))
        raise CompilerError(f"nvJitLink failed: {log or error}") from None
    finally:
        if linker:
            _call("nvJitLink", "Destroy", byref(linker))


def _signature(ptx: bytes) -> str:
    """The libraries report no patch level, but they sign their PTX with it."""
    return str(re.findall(rb"release [\d.]+, V([\d.]+)", ptx)[0].decode())


def _call(library: str, function: str, *arguments: object) -> None:
    """Each function's name starts with its library's, and each returns 0 for success."""
    try:
        status = getattr(cuda_paths.library(library), library + function)(*arguments)
    except AttributeError as error:
        raise BuildError(f"the toolkit is too old ({error}). Use CUDA 12.9 or 13.") from None
    if status:
        raise CompilerError(f"{library}{function} returned error {status}")


def _read(library: str, what: str, handle: c_void_p) -> bytes:
    size = c_size_t()
    _call(library, f"Get{what}Size", handle, byref(size))
    buffer = create_string_buffer(size.value + 1)  # with room for a terminator
    if size:
        _call(library, f"Get{what}", handle, buffer)
    return buffer.raw[:-1]


def _sized(data: bytes) -> tuple[bytes, c_size_t]:
    return data, c_size_t(len(data))


def _counted(texts: Sequence[str]) -> tuple[int, "Array[c_char_p]"]:
    return len(texts), (c_char_p * len(texts))(*map(str.encode, texts))


def _text(log: bytes) -> str:
    return log.decode(errors="replace").strip("\0 \n")
