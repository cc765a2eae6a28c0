"""What a front end's IR needs before llvmlite's LLVM can work on it.

That LLVM is many releases newer than NVVM's. The results are for it alone.
"""

from typing import Any

import llvmlite.binding as llvm

from . import cfg, tokens, types
from .module import Attachments, Function, Instruction, Module
from .parser import code, parse

_MEMSET = "@llvm.memset.p0.i64"
_LARGE_ARRAY = 100  # items


def for_llvm(module: Module) -> Module:
    """A copy with all the workarounds."""
    return _clear_in_bulk(_without_debug_information(module))


def to_llvm(module: Module, context: Any = None) -> Any:
    # In a shared context, the names of types would depend on what was compiled before.
    return llvm.parse_assembly(str(module), context or llvm.create_context())


def hide_intrinsics(module: Module, but: tuple[str, ...] = ()) -> Module:
    """Turn `llvm.nvvm.*` into `nvvm.*`, except for names with these prefixes.

    LLVM would upgrade them, differently in each version, and takes no warp operation for a barrier.
    """
    hidden = (name for name in module.symbols if name.startswith("@llvm.nvvm."))
    new = {name: name.replace("llvm.", "", 1) for name in hidden if not name.startswith(but)}
    module = module.rewritten(lambda _, at: [at.renamed(new)] if at.callee in new else None, "call")
    for name in new:
        module.symbols[new[name]] = module.symbols.pop(name).renamed(new)
    return module


def _without_debug_information(module: Module) -> Module:
    """It is in NVVM's older dialect, which LLVM reports as invalid. Other attachments stay."""

    def kept(metadata: Attachments) -> Attachments:
        return tuple(pair for pair in metadata if pair[0] != "!dbg")

    module = module.copy()
    for name, symbol in list(module.symbols.items()):
        if name.startswith("@llvm.dbg."):
            del module.symbols[name]
        elif isinstance(symbol, Function):
            symbol.metadata = kept(symbol.metadata)
            for block in symbol.blocks.values():
                block[:] = (
                    at._replace(metadata=kept(at.metadata)) if at.metadata else at
                    for at in block
                    if not at.callee.startswith("@llvm.dbg.")
                )
        else:
            module.symbols[name] = symbol._replace(metadata=kept(symbol.metadata))
    holders = [*module.symbols.values(), *(at for _, at in module.instructions())]
    inside = {n: tokens.references(" ".join(node.values)) for n, node in module.nodes.items()}
    used = cfg.reachable(inside, (node for each in holders for _, node in each.metadata))
    module.nodes = {name: node for name, node in module.nodes.items() if name in used}
    return module


def _clear_in_bulk(module: Module) -> Module:
    """Numba clears an array in one store, which LLVM would spend minutes splitting into items."""

    def clear(_: Function, store: Instruction) -> list[Instruction] | None:
        value, address = store.operands
        if value.name != "zeroinitializer" or value.type[0] != "[" or not address.is_local:
            return None
        if types.members(value.type, module.types)[1] < _LARGE_ARRAY or "addrspace" in address.type:
            return None
        size, _alignment = types.layout(value.type, module.types)
        return code(f"call void {_MEMSET}(ptr {address.name}, i8 0, i64 {size}, i1 0)")

    module = module.rewritten(clear, "store")
    module.include(parse(f"declare void {_MEMSET}(ptr, i8, i64, i1)"))
    return module
