"""Give all dynamic shared arrays one name, since they all start at one address.

Numba declares a global for each. Distinct globals never overlap in LLVM, so a load from one would
pass over a store to another.
Each use gets a cast of the one that is left.
"""

from collections.abc import Sequence

from .module import Module, Variable
from .symbol_names import SHARED

_BYTES, _POINTER = "[0 x i8]", f"addrspace({SHARED})*"


def merged(modules: Sequence[Module]) -> list[Module]:
    arrays = [array for module in modules for array in _arrays(module)]
    if len(arrays) < 2:
        return list(modules)
    one = arrays[0]._replace(type=_BYTES, align=max(array.align for array in arrays))
    return [_with_only(one, module) if _arrays(module) else module for module in modules]


def _arrays(module: Module) -> list[Variable]:
    return [each for each in module.variables if each.space == SHARED and not each.initializer]


def _with_only(one: Variable, module: Module) -> Module:
    casts = {
        array.name: f"bitcast ({_BYTES} {_POINTER} {one.name} to {array.type} {_POINTER})"
        for array in _arrays(module)
    }
    module = module.rewritten(lambda _, at: [at.renamed(casts)])
    for name in casts:
        del module.symbols[name]
    module.symbols[one.name] = one
    return module
