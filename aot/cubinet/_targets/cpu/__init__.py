"""The `cpu` architecture: native code from the NVVM IR that goes to the GPU.

source        link the program's modules
instructions  replace what differs between a GPU and a processor with calls
checks        under `--check`, report each access to the checker
builtins      define those calls, NVVM's intrinsics and libdevice's functions
storage       reach indices and shared memory through a context, not globals
entry         run a block as loops, or each thread as a coroutine (waits, polling)
"""

from ..._model.program import Program
from . import abi, builtins, checks, entry, instructions, polling, source, storage, waits
from .machine import machine_for
from .table import table_source

__all__ = ["compile_object", "table_source"]


def compile_object(program: Program, triple: str | None = None) -> bytes:
    """A position-independent object for any processor of this platform, or of `triple`.

    Raises `BuildError`, naming the feature, for code that cannot run on a CPU.
    """
    machine = machine_for(triple)
    linked = source.link(program)
    module = source.for_host(linked, program.entry, machine)
    module = instructions.rewrite(module)
    if program.sites:
        module = checks.instrument(module, program.sites, machine)
    module = source.tidy(builtins.defined_in(module, program))
    kernel = entry.Entry(
        name=program.entry,
        parameters=[each.type for each in module.function(source.KERNEL).parameters],
        layout=storage.lay_out(module),
        max_threads=source.max_threads(linked),
        cooperative=program.cooperative,
    )
    module = storage.pass_context(module, kernel.layout)
    may_wait = module.users_of([f"@{abi.SUSPEND}"]) or polling.watchers(module)
    threaded = may_wait and waits.lower(module, kernel, machine)
    module = source.with_placeholders(threaded or entry.with_loops(module, kernel), program)
    return machine.emit(checks.complete(module) if program.sites else module)
