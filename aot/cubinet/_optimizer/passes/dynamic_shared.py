"""Give all dynamic shared arrays one name. `_ir.dynamic_shared` shows why and how."""

from ..._ir.dynamic_shared import merged
from ..._ir.module import Module
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    return merged([module])[0]
