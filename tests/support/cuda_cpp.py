"""Compile CUDA C++ with NVRTC and link it with nvJitLink, as a C++ runtime would."""

from cuda.bindings import nvjitlink, nvrtc


def compile_cuda(source, headers, *, lto=False, architecture=75):
    """The PTX or LTO-IR of `source`, which must compile without a warning."""
    names = [name.encode() for name in headers]
    texts = [text.encode() for text in headers.values()]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"test.cu", len(names), texts, names)
    options = [f"-arch=compute_{architecture}".encode(), b"-rdc=true", *[b"-dlto"] * lto]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = _read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS and not log.strip(b"\0"), log.decode()
    if lto:
        return _read(program, nvrtc.nvrtcGetLTOIRSize, nvrtc.nvrtcGetLTOIR)
    return _read(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)


def link(inputs, *, lto, architecture, ptx=False):
    """The cubin of PTX or LTO-IR `inputs`, or with `ptx` the PTX that link-time optimising left."""
    options = [f"-arch=sm_{architecture}", *["-lto"] * lto, *["-ptx"] * ptx]
    linker = nvjitlink.create(len(options), options)
    kind = nvjitlink.InputType.LTOIR if lto else nvjitlink.InputType.PTX
    for index, data in enumerate(inputs):
        data = data if lto else data.rstrip(b"\0") + b"\0"
        nvjitlink.add_data(linker, kind, data, len(data), f"input{index}")
    nvjitlink.complete(linker)
    if ptx:
        result = bytearray(nvjitlink.get_linked_ptx_size(linker))
        nvjitlink.get_linked_ptx(linker, result)
    else:
        result = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, result)
    nvjitlink.destroy(linker)
    return bytes(result)


def _read(program, size_of, read):
    buffer = bytes(size_of(program)[1])
    read(program, buffer)
    return buffer
