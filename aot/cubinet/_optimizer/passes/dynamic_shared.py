"""Give all dynamic shared arrays one name. `_ir.dynamic_shared` says why.

    @a = external addrspace(3) global [0 x float], align 4
    @b = external addrspace(3) global [0 x i64], align 8

becomes

    @a = external addrspace(3) global [0 x i8], align 8
"""

from ..._ir.dynamic_shared import merged
from ..._ir.module import Module
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    return merged([module])[0]
