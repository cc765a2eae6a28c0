"""NVVM, NVRTC and nvJitLink as functions from bytes to bytes."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from cuda.bindings import nvjitlink, nvrtc, nvvm

from ..._model.program import LinkInput
from ..._support import cuda_paths
from ..._support.errors import BuildError

_INPUT_TYPES = {
    "ptx": nvjitlink.InputType.PTX,
    "cubin": nvjitlink.InputType.CUBIN,
    "fatbin": nvjitlink.InputType.FATBIN,
    "o": nvjitlink.InputType.OBJECT,
    "a": nvjitlink.InputType.LIBRARY,
    "ltoir": nvjitlink.InputType.LTOIR,
}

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
def toolkit() -> Toolkit:
    """Load the compilers and try them. Call this before the other functions here."""
    cuda_paths.load("nvvm", "nvJitLink", "nvrtc")
    try:
        versions = _versions()
    except CompilerError as error:
        raise BuildError(
            f"the toolkit cannot compile an empty kernel: {error}\n"
            "Install NVVM and nvJitLink from one toolkit, as cubinet's cu12 and cu13 extras do."
        ) from None
    major, minor = map(int, versions["nvjitlink"].split(".")[:2])
    return Toolkit((major, minor), frozenset(nvrtc.nvrtcGetSupportedArchs()[1]), versions)


def compile_ir(modules: Iterable[str], options: Sequence[str]) -> bytes:
    """PTX, or LTO-IR with `-gen-lto`."""
    program = nvvm.create_program()
    try:
        for module in map(str.encode, modules):
            nvvm.add_module_to_program(program, module, len(module), "kernel")
        nvvm.verify_program(program, len(options), options)
        libdevice = cuda_paths.libdevice()
        nvvm.lazy_add_module_to_program(program, libdevice, len(libdevice), "libdevice")
        nvvm.compile_program(program, len(options), options)
        return _read(program, nvvm.get_compiled_result_size, nvvm.get_compiled_result)
    except nvvm.nvvmError as error:
        log = _text(_read(program, nvvm.get_program_log_size, nvvm.get_program_log))
        raise CompilerError(f"NVVM failed: {log or error}") from None
    finally:
        nvvm.destroy_program(program)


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
    def read(get_size: Any, get: Any) -> bytes:
        return _read(program, lambda handle: get_size(handle)[1], get)

    _, program = nvrtc.nvrtcCreateProgram(source.data, source.name.encode(), 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = _text(read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog))
            raise CompilerError(f"{source.name} does not compile:\n{log}")
        if "-dlto" in options:
            kind, data = "ltoir", read(nvrtc.nvrtcGetLTOIRSize, nvrtc.nvrtcGetLTOIR)
        else:
            kind, data = "ptx", read(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        return LinkInput(source.name, kind, data, source.builtin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def link(inputs: Iterable[LinkInput], options: Sequence[str]) -> tuple[bytes, str]:
    """A cubin, or PTX with `-ptx`, and the linker's log."""
    linker = nvjitlink.create(len(options), options)
    try:
        for item in inputs:
            data = item.data.rstrip(b"\0") + b"\0" if item.kind == "ptx" else item.data
            nvjitlink.add_data(linker, _INPUT_TYPES[item.kind], data, len(data), item.name)
        nvjitlink.complete(linker)
        if "-ptx" in options:
            code = _read(linker, nvjitlink.get_linked_ptx_size, nvjitlink.get_linked_ptx)
        else:
            code = _read(linker, nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin)
        return code, _text(_read(linker, nvjitlink.get_info_log_size, nvjitlink.get_info_log))
    except nvjitlink.nvJitLinkError as error:
        log = _text(_read(linker, nvjitlink.get_error_log_size, nvjitlink.get_error_log))
        raise CompilerError(f"nvJitLink failed: {log or error}") from None
    finally:
        nvjitlink.destroy(linker)


def _versions() -> dict[str, str]:
    """The libraries report no patch level, but they sign their PTX with it."""

    def signature(ptx: bytes) -> str:
        return str(re.findall(rb"release [\d.]+, V([\d.]+)", ptx)[0].decode())

    code = compile_ir([_EMPTY_KERNEL], ["-arch=compute_80", "-gen-lto"])
    linked, _ = link([LinkInput("empty", "ltoir", code)], ["-arch=sm_80", "-lto", "-ptx"])
    return {
        "nvvm": signature(compile_ir([_EMPTY_KERNEL], ["-arch=compute_80"])),
        "nvrtc": signature(compile_cuda(LinkInput("empty.cu", "cu", b" "), []).data),
        "nvjitlink": signature(linked),
    }


def _read(handle: Any, get_size: Callable[[Any], int], get: Callable[[Any, Any], Any]) -> bytes:
    buffer = bytearray(get_size(handle))
    if buffer:
        get(handle, buffer)
    return bytes(buffer)


def _text(log: bytes) -> str:
    return log.decode(errors="replace").strip("\0 \n")
