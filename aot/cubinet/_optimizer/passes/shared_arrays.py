"""Shared arrays that are private to the kernel, and aligned so that one load fetches 16 bytes."""

import re

import llvmlite.binding as llvm

from ..code import GLOBAL

WIDEST_LOAD = 16
STATIC_LIMIT = 48 * 1024
MOST_PIECES = 16  # NVVM may split an array with constant indices, and aligns each piece

_ARRAY = re.compile(
    rf"^({GLOBAL}) = (external )?addrspace\(3\) global (\[.*\])( undef)?, align (\d+)$",
    re.MULTILINE,
)


def privatize(modules: tuple[str, ...]) -> tuple[str, ...]:
    arrays = [found for module in modules for found in _ARRAY.finditer(module)]
    if not arrays:
        return modules
    # Padding must not take a kernel that just fits over the limit.
    loads = (-(-_size(found[3], modules[0]) // WIDEST_LOAD) for found in arrays)
    padded = sum(max(count, MOST_PIECES) for count in loads) * WIDEST_LOAD
    least = WIDEST_LOAD if padded <= STATIC_LIMIT else 1

    def rewrite(found: re.Match[str]) -> str:
        name, dynamic, kind, initializer, alignment = found.groups("")
        return (
            f"{name} = {dynamic or 'internal '}addrspace(3) global {kind}{initializer}, "
            f"align {max(int(alignment), least)}"
        )

    return tuple(_ARRAY.sub(rewrite, module) for module in modules)


def _size(kind: str, module: str) -> int:
    layout = re.findall(r'^target datalayout = "(.*)"$', module, re.MULTILINE)[0]
    named_types = "\n".join(re.findall(r"^%.* = type .*$", module, re.MULTILINE))
    parsed = llvm.parse_assembly(
        f"{named_types}\n@array = external global {kind}", llvm.create_context()
    )
    return int(
        llvm.create_target_data(layout).get_abi_size(
            parsed.get_global_variable("array").global_value_type
        )
    )
