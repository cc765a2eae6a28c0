"""Say of a name which Numba has, and the host API lacks, what to use instead."""

IPC = "To share memory between processes, use that of CuPy or PyTorch, or CUDA-aware MPI."
_MEMORY = "Allocate with CuPy or PyTorch instead: kernels take their arrays."
_COMPILING = (
    "A built module compiles nothing. Use numba.cuda for that in the kernels' own source, and "
    "import the built kernel here."
)
_IN_KERNELS = "It belongs inside a kernel, whose source uses `numba.cuda` for it."
_ADVICE = {
    IPC: "open_ipc_array IpcHandle GetIpcHandleMixin",
    _MEMORY: "set_memory_manager BaseCUDAMemoryManager HostOnlyCUDAMemoryManager MemoryPointer "
    "MappedMemory PinnedMemory",
    _COMPILING: "jit declare_device compile compile_all compile_ptx compile_for_current_device "
    "compile_ptx_for_current_device vectorize guvectorize reduce Reduce nvvm Archive CUSource "
    "Cubin Fatbin LinkableCode LTOIR Object PTXSource",
    _IN_KERNELS: "threadIdx blockIdx blockDim gridDim laneid warpsize grid gridsize shared local "
    "const atomic cg fp16 libdevice syncwarp syncthreads syncthreads_and syncthreads_count "
    "syncthreads_or threadfence threadfence_block threadfence_system shfl_sync shfl_up_sync "
    "shfl_down_sync shfl_xor_sync all_sync any_sync eq_sync ballot_sync match_any_sync "
    "match_all_sync activemask lanemask_lt selp popc brev clz ffs fma cbrt nanosleep ldca ldcg "
    "ldcs ldcv ldlu stcg stcs stwb stwt literal_unroll",
    "A wheel uses only the driver, and no CUDA runtime. kernel.info() says what it loads.": (
        "runtime is_supported_version"
    ),
    "Use cuda.current_context() and cuda.gpus, or NVIDIA's cuda.bindings.": "driver devices",
    "A debug=True kernel raises its own exception.": "KernelRuntimeError",
}
_OTHERWISE = "dir(cuda) lists what it has. For the rest, import numba.cuda, whose arrays work here."


def name(missing: str) -> AttributeError:
    advice = next((text for text, names in _ADVICE.items() if missing in names.split()), _OTHERWISE)
    return AttributeError(f"module 'cuda' has no attribute {missing!r}. {advice}", name=missing)


def of_context(missing: str) -> AttributeError:
    advice = "Use the functions of `cuda`, or NVIDIA's cuda.bindings, which shares the context."
    return AttributeError(f"a context has no attribute {missing!r}. {advice}")


def member(missing: str, advice: str) -> property:
    def refuse(_: object) -> None:
        raise AttributeError(f"a device array has no attribute {missing!r}. {advice}")

    return property(refuse)
