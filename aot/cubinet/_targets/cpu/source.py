"""Read a program's NVVM IR into one module for the host, with nothing but what the kernel uses."""

import re
from typing import Any

import llvmlite.binding as llvm

from ..._ir.workarounds import clear_in_bulk
from ..._model.program import Program
from . import abi, text
from .machine import Machine


def max_threads(program: Program) -> int:
    bound = re.search(r'!"maxntidx", i32 (\d+)', program.modules[0])
    return min(int(bound[1]), abi.MAX_THREADS) if bound else abi.MAX_THREADS


def load(program: Program, machine: Machine) -> Any:
    """All modules, linked. What they define has a plain name: `shared.N`, `raised.N` and so on."""
    context = llvm.create_context()
    module, *others = (
        machine.adopt(text.parse(_for_host(source), context)) for source in program.modules
    )
    # The linker drops a definition that nothing uses yet, though a later module may.
    for other in others:
        for function in other.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "weak_odr"
        module.link_in(other)

    module.get_function(program.entry).name = abi.KERNEL
    raised = {f"{program.entry}__{name}__": index for index, name in enumerate(abi.RAISED)}
    for variable in module.global_variables:
        if variable.name in raised:
            variable.name = f"raised.{raised[variable.name]}"
    tidy(module, machine)
    return module


def tidy(module: Any, machine: Machine) -> None:
    """Drop what the kernel does not use, and number the rest."""
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith((abi.KERNEL, "raised.")):
            value.linkage = "internal"
    machine.run(module, "global_dead_code_eliminate", "strip_symbols", "instruction_namer")
    for index, function in enumerate(module.functions):
        function.name = function.name or f"function.{index}"
    for index, variable in enumerate(module.global_variables):
        is_shared = "addrspace(3)" in str(variable.type)
        if not variable.name or (is_shared and not variable.name.startswith("shared.")):
            variable.name = f"{'shared' if is_shared else 'global'}.{index}"


def _for_host(source: str) -> str:
    code, nodes = [], {}
    for line in source.splitlines():
        if node := re.match(r"!(\d+) =", line):
            nodes[node[1]] = line
        elif not re.match(r'!|target |@"?llvm\.used|(declare|\s+call) void @"?llvm\.dbg\.', line):
            code.append(_line_for_host(line))

    # Keep the metadata that helps the optimiser. Debug information is in NVVM's older dialect.
    wanted = re.findall(r"!(\d+)", "\n".join(line for line in code if not line.startswith("@")))
    while wanted:
        if line := nodes.pop(wanted.pop(), ""):
            code.append(line)
            wanted += re.findall(r"!(\d+)", line)
    return clear_in_bulk("\n".join(code))


def _line_for_host(line: str) -> str:
    if line.startswith("@"):  # may hold the user's text
        return re.sub(r", !dbg !\d+$", "", line.rstrip())
    # Under their own names, LLVM would upgrade NVVM's intrinsics, differently in each version.
    line = re.sub(r'@("?)llvm\.nvvm\.', r"@\1nvvm.", line)
    return re.sub(r",? !dbg !\d+", "", line)
