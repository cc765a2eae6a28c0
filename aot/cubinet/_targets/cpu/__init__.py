"""The `cpu` architecture: native code from the NVVM IR that goes to the GPU.

source        link the program's modules
instructions  replace what differs between a GPU and a processor with calls
builtins      define those calls, NVVM's intrinsics and libdevice's functions
storage       reach indices and shared memory through a context, not globals
entry         run a block as loops, or each thread as a coroutine (waits, polling, flow)
"""

import copy

import llvmlite.binding as llvm

from ..._model.program import Program
from . import abi, builtins, entry, instructions, polling, source, storage, text, waits
from .machine import machine_for
from .table import table_source

__all__ = ["compile_object", "table_source"]


def compile_object(program: Program, triple: str | None = None) -> bytes:
    """A position-independent object for any processor of this platform, or of `triple`.

    Raises `BuildError`, naming the feature, for code that cannot run on a CPU.
    """
    machine = machine_for(triple)
    module = text.split(source.load(program, machine))
    instructions.rewrite(module)

    context = llvm.create_context()
    parsed = text.parse(str(module), context)
    builtins.link_into(parsed, context, program)
    source.tidy(parsed, machine)
    module = text.split(parsed)

    kernel = entry.Entry(
        name=program.entry,
        parameters=[str(argument.type) for argument in parsed.get_function(abi.KERNEL).arguments],
        layout=storage.lay_out(parsed, module, machine),
        max_threads=source.max_threads(program),
        cooperative=program.cooperative,
    )
    storage.pass_context(module, kernel.layout)
    if module.users_of({abi.SUSPEND}) or polling.watchers(module):
        threaded = copy.deepcopy(module)
        entry.add_coroutine(threaded, kernel)
        if lowered := waits.lower(threaded, machine):
            return machine.emit(text.parse(str(lowered)))
    entry.add_loops(module, kernel)
    return machine.emit(text.parse(str(module)))
