"""Compile one program for one architecture."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from ..._ir.module import Function, Instruction, Module
from ..._ir.parser import parse
from ..._model.architectures import Architecture
from ..._model.program import LinkInput, Program
from ..._support import cuda_paths
from ..._support.cache import Cache, digest
from ..._support.errors import BuildError
from .. import Compiled, Skipped
from . import binaries, compilers, tables

# From compute_100 NVVM reads another dialect of IR, in which CUDA 12.9 rejects Numba's float
# atomics. nvJitLink retargets older IR without that fault.
_NEWEST_IR_TARGET = 90
_FIRST_WITH_FAST_TANH = 75
_FAST_TANH = "tanh.approx.f32 "
_FULL_DEBUG = "FullDebug"
_DEBUG_VERSION = '!"Debug Info Version"'
_FIRST_WITH_DOUBLE_ATOMICS = 60
_DOUBLE_ATOMIC = "llvm.nvvm.atomic.load.add.f64.p0f64"
_ADDITION_BY_SWAPS = """
define internal double @cubinet_atomic_add(double* %address, double %value) alwaysinline {
start:
  %cell = bitcast double* %address to i64*
  %first = load volatile i64, i64* %cell
  br label %swap
swap:
  %expected = phi i64 [ %first, %start ], [ %found, %swap ]
  %before = bitcast i64 %expected to double
  %sum = fadd double %before, %value
  %bits = bitcast double %sum to i64
  %outcome = cmpxchg volatile i64* %cell, i64 %expected, i64 %bits monotonic monotonic
  %found = extractvalue { i64, i1 } %outcome, 0
  %same = icmp eq i64 %found, %expected
  br i1 %same, label %end, label %swap
end:
  ret double %before
}
"""


def cache_key(program: Program, architecture: Architecture) -> str | None:
    """None when the author's C++ includes headers, whose contents the program does not hold."""
    if any(i.kind == "cu" and not i.builtin and b"include" in i.data for i in program.links):
        return None
    # That library comes in a package of its own, so the compilers' versions do not stand for it.
    on_gpu = program.cooperative and architecture.kind == "sm"
    runtime = on_gpu and hashlib.sha256(cuda_paths.cudadevrt()).digest()
    return digest("image", program.fingerprint, architecture, runtime)


def compile_image(
    program: Program, architecture: Architecture, cache: Cache, *, kernel: bool
) -> Compiled | Skipped:
    """A cubin, LTO-IR or PTX, as the architecture's kind says."""
    if architecture.kind == "sm":
        code, log = _cubin(program, architecture, cache)
        result = Compiled.of(architecture, code, binaries.cubin_parameters(code, program.entry))
        result.image["resources"] = binaries.resources(code, log, program.entry)
    elif architecture.kind == "lto":
        if program.tables:
            program = replace(program, modules=(*tables.in_ir(program.modules, program.tables),))
        result = Compiled.of(architecture, _ltoir(program, architecture, cache))
    elif blocker := kernel and _machine_code_in(program):
        return Skipped(f"PTX cannot hold {blocker}")
    else:
        code = _kernel_ptx(program, architecture, cache) if kernel else _ptx(program, architecture)
        code = code.rstrip(b"\0")
        parameters = binaries.ptx_parameters(code.decode(), program.entry) if kernel else None
        result = Compiled.of(architecture, tables.in_ptx(code, program.tables), parameters)
        result.image["isa"] = binaries.ptx_isa(code.decode())
    result.image["cuda"] = list(compilers.toolkit().version)
    return result


def _cubin(program: Program, architecture: Architecture, cache: Cache) -> tuple[bytes, str]:
    lto = program.options.lto
    if lto:
        own = [LinkInput(program.entry, "ltoir", _ltoir(program, architecture, cache))]
    elif program.options.debug:  # NVVM takes full debug information one module at a time
        own = [
            LinkInput(program.entry, "ptx", _ptx(program, architecture, [module], "-g"))
            for module in _modules(program, architecture, full_debug=True)
        ]
    else:
        own = [LinkInput(program.entry, "ptx", _ptx(program, architecture))]
    inputs = [*own, *_foreign(program, architecture, cache, lto=lto)]
    inputs += tables.placeholders(program.tables)
    options = ["-Xptxas=-v"]
    if program.cooperative:
        inputs.append(LinkInput("libcudadevrt.a", "a", cuda_paths.cudadevrt()))
        options.append(f"-kernels-used={program.entry}")
    return _link(program, architecture, inputs, options)


def _kernel_ptx(program: Program, architecture: Architecture, cache: Cache) -> bytes:
    """The driver loads one piece of PTX, and only a link-time optimised link gives one."""
    own = LinkInput(program.entry, "ltoir", _ltoir(program, architecture, cache))
    inputs = [own, *_foreign(program, architecture, cache, lto=True)]
    ptx, _ = _link(program, architecture, inputs, ["-ptx"])
    if missing := binaries.ptx_unresolved(ptx.decode()):
        raise _unresolved(missing)
    return ptx


def _machine_code_in(program: Program) -> str | None:
    if program.cooperative:
        return "the library behind grid sync"
    return next((item.name for item in program.links if item.kind not in ("cu", "ltoir")), None)


def _link(
    program: Program, architecture: Architecture, inputs: Sequence[LinkInput], extra: list[str]
) -> tuple[bytes, str]:
    # A hit in the cache of an installed driver would come without the report of resources.
    options = [f"-arch=sm_{architecture.number}{architecture.suffix}", "-no-cache", *extra]
    if any(item.kind == "ltoir" for item in inputs):
        options.append("-lto")
    if program.options.max_registers:
        options.append(f"-maxrregcount={program.options.max_registers}")
    if program.options.lineinfo:
        options.append("-lineinfo")
    try:
        return compilers.link(inputs, options)
    except compilers.CompilerError as error:
        pattern = r"(?:Unresolved extern function|Undefined reference to) '([^']+)'"
        if missing := re.findall(pattern, str(error)):
            raise _unresolved(missing) from None
        raise


def _unresolved(names: list[str]) -> BuildError:
    return BuildError(
        f"unresolved external function {', '.join(map(repr, sorted({*names})))}. "
        "Name the file that defines it in link= of cuda.declare_device or cuda.jit."
    )


def _ltoir(program: Program, architecture: Architecture, cache: Cache) -> bytes:
    options = [*_nvvm_options(program, architecture), "-gen-lto"]

    def make() -> bytes:
        return compilers.compile_ir(_modules(program, architecture), options)

    if architecture.number < _NEWEST_IR_TARGET:
        return make()
    return cache.fetch(digest("ltoir", program.fingerprint, options), make)  # these share one


def _ptx(
    program: Program, architecture: Architecture, modules: Sequence[str] = (), *extra: str
) -> bytes:
    """Of the whole program, or of `modules` alone."""
    options = [*_nvvm_options(program, architecture), *extra]
    ptx = compilers.compile_ir(modules or _modules(program, architecture), options)
    # Inline assembly may need more than the IR's target has.
    own = f"\n.target sm_{architecture.number}{architecture.suffix}"
    return ptx.replace(f"\n.target sm_{_ir_target(architecture)}".encode(), own.encode(), 1)


def _modules(
    program: Program, architecture: Architecture, *, full_debug: bool = False
) -> list[str]:
    """The program's IR for this architecture. Most needs no change, and so is not parsed."""
    texts = list(program.modules)
    if architecture.number < _FIRST_WITH_FAST_TANH:
        texts = [str(_with_library_tanh(parse(t))) if _FAST_TANH in t else t for t in texts]
    if architecture.number < _FIRST_WITH_DOUBLE_ATOMICS:
        texts = [str(_with_swaps(parse(t))) if _DOUBLE_ATOMIC in t else t for t in texts]
    if not full_debug:
        texts = [str(_with_lines_only(parse(t))) if _FULL_DEBUG in t else t for t in texts]
    if any(item.kind == "cu" for item in program.links):
        texts = [str(_with_nvrtcs_flag(parse(t))) if _DEBUG_VERSION in t else t for t in texts]
    return texts


def _with_nvrtcs_flag(module: Module) -> Module:
    """Modules link only if they agree on whether another debug version is an error or a warning."""
    for name, node in module.nodes.items():
        if node.values[1:2] == [_DEBUG_VERSION]:
            module.nodes[name] = node._replace(items=(("", "i32 1"), *node.items[1:]))
    return module


def _with_lines_only(module: Module) -> Module:
    for name, node in module.nodes.items():
        if ("emissionKind", _FULL_DEBUG) in node.items:
            module.nodes[name] = node.changed(emissionKind="DebugDirectivesOnly")
    return module


def _with_library_tanh(module: Module) -> Module:
    """For GPUs that lack the instruction, which a front end uses under fastmath."""

    def call_library(_: Function, at: Instruction) -> list[Instruction] | None:
        fast = at.assembly and at.assembly[0].startswith(_FAST_TANH) and at.assembly[1] == "=f,f"
        return [at._replace(callee="@__nv_tanhf")] if fast else None

    module = module.rewritten(call_library, "call")
    module.include(parse("declare float @__nv_tanhf(float)"))
    return module


def _with_swaps(module: Module) -> Module:
    """For GPUs that cannot add a float64 atomically, as a capture from a newer one may ask."""

    def call_loop(_: Function, at: Instruction) -> list[Instruction] | None:
        atomic = at.callee == f"@{_DOUBLE_ATOMIC}"
        return [at._replace(callee="@cubinet_atomic_add")] if atomic else None

    module = module.rewritten(call_loop, "call")
    module.include(parse(_ADDITION_BY_SWAPS))
    return module


def _ir_target(architecture: Architecture) -> str:
    if architecture.number > _NEWEST_IR_TARGET:
        return str(_NEWEST_IR_TARGET)
    return f"{architecture.number}{architecture.suffix}"


def _nvvm_options(program: Program, architecture: Architecture) -> list[str]:
    options = [f"-arch=compute_{_ir_target(architecture)}", f"-opt={3 * program.options.opt}"]
    if program.options.fastmath:
        options += ["-ftz=1", "-fma=1", "-prec-div=0", "-prec-sqrt=0"]
    return options


def _foreign(
    program: Program, architecture: Architecture, cache: Cache, *, lto: bool
) -> list[LinkInput]:
    options = [f"-arch=compute_{architecture.number}{architecture.suffix}", "-rdc=true"]
    options += ["-dlto"] if lto else []
    include_dirs = (*program.include_dirs, *cuda_paths.include_dirs())

    def compiled(item: LinkInput) -> LinkInput:
        def make() -> LinkInput:
            return compilers.compile_cuda(item, options, include_dirs)

        if item.kind != "cu":
            return item
        return cache.fetch(digest("c++", item, options), make) if item.builtin else make()

    return [compiled(item) for item in program.links]
