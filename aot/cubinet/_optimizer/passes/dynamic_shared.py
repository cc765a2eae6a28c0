"""Give all dynamic shared arrays one name, since they all start at one address.

Numba declares a global for each. Distinct globals never overlap in LLVM, so a load from one would
pass over a store to another.

    @a = external addrspace(3) global [0 x float], align 4
    @b = external addrspace(3) global [0 x i64], align 8

becomes this, with a cast of it in place of each use:

    @a = external addrspace(3) global [0 x i8], align 8
"""

from ..._ir.module import Module
from ..._ir.symbol_names import SHARED
from ..facts import Facts

_BYTES = "[0 x i8]"


def run(module: Module, facts: Facts) -> Module:
    arrays = [each for each in module.variables if each.space == SHARED and not each.initializer]
    if len(arrays) < 2:
        return module
    merged = arrays[0]._replace(type=_BYTES, align=max(array.align for array in arrays))
    pointer = f"addrspace({SHARED})*"
    casts = {
        array.name: f"bitcast ({_BYTES} {pointer} {merged.name} to {array.type} {pointer})"
        for array in arrays
    }
    module = module.rewritten(lambda _, at: [at.renamed(casts)])
    for array in arrays:
        del module.symbols[array.name]
    module.symbols[merged.name] = merged
    return module
