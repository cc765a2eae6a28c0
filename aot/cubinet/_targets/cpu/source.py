"""Read a program's NVVM IR into one module for the host, with nothing but what the kernel uses."""

from ..._ir import linking, tokens
from ..._ir.module import Function, Module, Variable
from ..._ir.parser import parse
from ..._ir.symbol_names import SHARED
from ..._ir.workarounds import for_llvm, hide_intrinsics, to_llvm
from ..._model.program import TABLE_PREFIX, Program
from ..tables import tag
from . import abi
from .machine import Machine

KERNEL = f"@{abi.KERNEL}"


def link(program: Program) -> Module:
    return linking.link(map(parse, program.modules))


def max_threads(module: Module) -> int:
    """The largest block that the kernel's launch bounds allow."""
    annotations = (node.values for node in module.nodes.values())
    bounds = [int(each[2].split()[1]) for each in annotations if each[1:2] == ['!"maxntidx"']]
    return min([abi.MAX_THREADS, *bounds])


def for_host(module: Module, entry: str, machine: Machine) -> Module:
    """In the host's dialect, with the entry as `KERNEL` and its error's record as `raised.N`."""
    names = {f"{entry}__{name}__": f"@raised.{index}" for index, name in enumerate(abi.RAISED)}
    names = {tokens.spell("@", old): new for old, new in {**names, entry: KERNEL}.items()}
    module = linking.pruned(hide_intrinsics(for_llvm(module)).renamed(names), KERNEL)
    module.directives = [line for line in module.directives if not line.startswith("target ")]
    return parse(str(machine.adopt(to_llvm(module))))


def tidy(module: Module) -> Module:
    """Make all that it defines internal, and number it: `function.N`, `shared.N`, `global.N`.

    So no name of a built-in or of the author's can be taken for one of the C library's.
    """
    module, names = module.copy(), {}
    for number, (name, symbol) in enumerate(module.symbols.items()):
        if isinstance(symbol, Function):
            kind = "function" if symbol.blocks else ""
            symbol.flags = ("internal",) if symbol.blocks else symbol.flags
        else:
            kind = "shared" if symbol.space == SHARED else "global"
            if symbol.initializer:
                module.symbols[name] = symbol._replace(flags=("internal",))
        if kind and not name.startswith((KERNEL, "@raised.", f"@{TABLE_PREFIX}")):
            names[name] = f"@{kind}.{number}"
    return module.renamed(names)


def with_placeholders(module: Module, program: Program) -> Module:
    """Define the large tables, so that LLVM assumes nothing of them and a linker keeps one each."""
    module = module.copy()
    for table in program.tables:
        if (name := f"@{table.symbol}") in module.symbols:
            head, rest = f"[{len(tag(table))} x i8]", f"[{len(table.data) - len(tag(table))} x i8]"
            value = f"{{{head} c{tokens.quoted(tag(table))}, {rest} zeroinitializer}}"
            flags, kind = ("weak", "hidden"), f"{{{head}, {rest}}}"
            module.symbols[name] = Variable(name, kind, value, flags, 0, True, ("comdat",), 256)
            module.directives.append(f"${table.symbol} = comdat any")
    return module
