"""Host definitions of the functions that a kernel expects a GPU and its libraries to supply."""

from llvmlite import ir

from ...._ir.linking import link
from ...._ir.module import Function, Module
from ...._ir.parser import parse
from ...._ir.symbol_names import SHARED
from ...._ir.tokens import bare
from ...._ir.workarounds import to_llvm
from ...._model.program import Program
from ...._support.errors import BuildError
from . import floats, halves, integers, memory, threads
from .body import VOID, Body, Writer

_TABLES = (threads.builtin, memory.builtin, integers.builtin, floats.builtin, halves.builtin)

# Defined by LLVM, by a later stage, or in native/cpu.
_SUPPLIED = ("llvm.", "cubinet.", "cubinet_cpu_")


def defined_in(module: Module, program: Program) -> Module:
    """Define every function that `module` only declares, or name what cannot run on a CPU."""
    tables = {f"@{table.symbol}" for table in program.tables}
    for variable in module.variables:
        if not variable.initializer and variable.space != SHARED and variable.name not in tables:
            raise BuildError(_unsupported(bare(variable.name), program))

    shims = halves.shims(program.links)
    support = ir.Module()
    declared = {n: s for n, s in module.symbols.items() if isinstance(s, Function) and not s.blocks}
    for function in to_llvm(Module({**declared}, module.types, {}, module.directives)).functions:
        if not function.name.startswith(_SUPPLIED):
            signature = function.global_value_type.as_ir(ir.Context())
            ir.Function(support, signature, function.name)

    # One built-in may call another.
    while missing := [
        function
        for function in support.functions
        if function.is_declaration and not function.name.startswith(_SUPPLIED)
    ]:
        for function in missing:
            writer = _find(function.name) or shims.get(function.name)
            if writer is None:
                raise BuildError(_unsupported(function.name, program))
            body = Body(function.append_basic_block())
            result = writer(body, *function.args)
            if body.result_type == VOID:
                body.ret_void()
            else:  # Numba declares some functions with no result as returning a pointer
                body.ret(body.result_type(None) if result is None else result)
    return link([module, parse(str(support))])


def _find(name: str) -> Writer | None:
    return next(filter(None, (table.find(name) for table in _TABLES)), None)


def _unsupported(name: str, program: Program) -> str:
    if name.startswith("nvvm."):
        return f"the GPU intrinsic {'llvm.' + name!r} cannot run on a CPU"
    if files := [repr(each.name) for each in program.links if not each.builtin]:
        return f"linked CUDA code ({name!r}, from {', '.join(files)}) cannot run on a CPU"
    return f"the external symbol {name!r} is not defined for a CPU"
