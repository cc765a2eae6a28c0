"""Define a program's constant tables: each once, and in constant memory so far as that lasts."""

from collections.abc import Mapping, Sequence

from . import tokens, types
from .module import Function, Instruction, Module, Variable

GLOBAL, CONSTANT = 1, 4  # address spaces
CONSTANT_BYTES = 65536


def placed(modules: Sequence[Module], contents: Mapping[str, bytes]) -> list[Module]:
    """`modules` declare the tables in constant memory. The largest move to global memory.

    One that is larger than all constant memory stays a declaration, for the target to define.
    """
    users: dict[str, list[Variable]] = {}
    left = CONSTANT_BYTES
    for module in modules:
        for variable in module.variables:
            if variable.name in contents:
                users.setdefault(variable.name, []).append(variable)
            elif variable.space == CONSTANT:
                left -= types.layout(variable.type, module.types)[0]
    if not users:
        return list(modules)

    tables = {}
    for name in sorted(users, key=lambda name: len(contents[name])):
        align = max(each.align for each in users[name])
        left -= len(contents[name]) + -len(contents[name]) % align
        tables[name] = users[name][0]._replace(space=CONSTANT if left >= 0 else GLOBAL, align=align)

    def moved(_: Function, cast: Instruction) -> list[Instruction] | None:
        table = tables.get(cast.operands[0].name)
        if table is None:
            return None
        address = cast.operands[0]._replace(type=f"{table.type} addrspace({table.space})*")
        return [cast._replace(operands=(address,))]

    result = [module.rewritten(moved, "addrspacecast") for module in modules]
    for name, table in tables.items():
        holders = [module for module in result if name in module.symbols]
        for module in holders:
            module.symbols[name] = table
        if len(contents[name]) <= CONSTANT_BYTES:
            flags = ("internal",) if len(holders) == 1 else ()
            value = f"c{tokens.quoted(contents[name])}"
            holders[0].symbols[name] = table._replace(initializer=value, flags=flags)
    return result
