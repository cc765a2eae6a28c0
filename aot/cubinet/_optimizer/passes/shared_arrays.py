"""Make shared arrays private to the kernel, and align them so that one load fetches 16 bytes.

    @tile = addrspace(3) global [256 x float] undef, align 4

becomes

    @tile = internal addrspace(3) global [256 x float] undef, align 16
"""

from ..._ir import types
from ..._ir.module import Module
from ..._ir.symbol_names import SHARED
from ..facts import Facts

_WIDEST_LOAD = 16
_STATIC_LIMIT = 48 * 1024
_MOST_PIECES = 16  # NVVM may split an array with constant indices, and aligns each piece


def run(module: Module, facts: Facts) -> Module:
    module = module.copy()
    arrays = [each for each in module.variables if each.space == SHARED]
    # Padding must not take a kernel that just fits over the limit.
    loads = (-(-types.layout(array.type, module.types)[0] // _WIDEST_LOAD) for array in arrays)
    padded = sum(max(count, _MOST_PIECES) for count in loads) * _WIDEST_LOAD
    least = _WIDEST_LOAD if padded <= _STATIC_LIMIT else 1
    for array in arrays:
        flags = array.flags or ("internal",)
        module.symbols[array.name] = array._replace(flags=flags, align=max(array.align, least))
    return module
