"""Give all dynamic shared arrays one name, since they all start at one address.

Numba declares a global for each. Distinct globals never overlap in LLVM, so a load from one would
pass over a store to another.
"""

import re

from ..code import GLOBAL

_DECLARATION = re.compile(
    rf"^({GLOBAL}) = external addrspace\(3\) global (\[.*\]), align (\d+)$", re.MULTILINE
)
_BYTES = "[0 x i8]"


def merge(modules: tuple[str, ...]) -> tuple[str, ...]:
    arrays = [found.groups() for module in modules for found in _DECLARATION.finditer(module)]
    if len(arrays) < 2:
        return modules
    merged, alignment = arrays[0][0], max(int(alignment) for *_, alignment in arrays)

    def rewrite(module: str) -> str:
        module, declared = _DECLARATION.subn("", module)
        for name, kind, _ in arrays:
            module = module.replace(
                f"{kind} addrspace(3)* {name}", f"{_BYTES} addrspace(3)* {merged}"
            )
        declaration = f"\n{merged} = external addrspace(3) global {_BYTES}, align {alignment}\n"
        return module + declaration if declared else module

    return tuple(map(rewrite, modules))
