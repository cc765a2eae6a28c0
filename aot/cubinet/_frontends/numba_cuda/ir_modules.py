"""Numba's modules as IR that depends on the code alone: not on counters, addresses or paths."""

import os
import re
from typing import Any

from numba.cuda.cudadrv import nvvm

from ..._ir import aggregates, cfg, dynamic_shared, symbol_names, tables, tokens
from ..._ir.module import Module
from ..._ir.parser import ParseError, parse
from ..._model.program import TABLE_PREFIX, Table
from ..._support.errors import BuildError
from ..._support.paths import Locations
from .patches.language import constant_data, recursion

_UNSAFE_IN_PTX = re.compile(r'[^ -~]|["\\]')
# Numba names some types after the `repr` of a Python object.
_ADDRESS = re.compile(r"0x[0-9a-f]{9,}|\d{12,}|(?<= from ')[^']*")


def read(
    library: Any, old_entry: str, entry: str, locations: Locations, *, simplify: bool
) -> list[Module]:
    """The modules of one of Numba's code libraries, with `old_entry` named `entry`."""
    try:
        modules = [parse(nvvm.llvm_replace(str(each))) for each in dict.fromkeys(library.modules)]
    except ParseError as error:
        raise BuildError(
            f"an extension of Numba has written IR that is not valid: {error}"
        ) from None
    if simplify:
        modules = [aggregates.simplified(module) for module in modules]
    else:  # which the optimiser does for the others
        modules = dynamic_shared.merged(modules)
    for module in modules:
        _drop_environments(module)
        _clean_debug_information(module, locations)
    if awaited := recursion.finished():
        names = {tokens.spell("@", old): tokens.spell("@", new) for old, new in awaited.items()}
        modules = [_with_callees(module, names) for module in modules]
    contents = {f"@{name}": data for name, data in constant_data.contents.items()}
    modules = tables.placed(modules, contents)
    return symbol_names.canonical(modules, old_entry, entry)


def recurse(modules: list[Module]) -> bool:
    """Whether any function calls itself, also by way of others."""
    calls = {each.name: set(each.symbols) for module in modules for each in module.functions}
    return any(name in cfg.reachable(calls, callees) for name, callees in calls.items())


def large_tables(modules: list[Module]) -> tuple[Table, ...]:
    """Those that the modules only declare."""
    declared = {tokens.bare(each.name) for module in modules for each in module.variables}
    return tuple(
        Table(name.removeprefix(TABLE_PREFIX), data)
        for name, data in constant_data.contents.items()
        if name in declared
    )


def _with_callees(module: Module, names: dict[str, str]) -> Module:
    """With functions in place of the symbols that stood for them."""
    for old, new in names.items():
        if new in module.symbols:
            module.symbols.pop(old, None)
    return module.renamed(names)


def _drop_environments(module: Module) -> None:
    """Numba declares one for each function, for Python objects that a kernel cannot have."""
    used = {name for symbol in module.symbols.values() for name in symbol.symbols}
    for variable in module.variables:
        if tokens.bare(variable.name).startswith("_ZN08NumbaEnv") and variable.name not in used:
            del module.symbols[variable.name]


def _clean_debug_information(module: Module, locations: Locations) -> None:
    addresses: dict[str, int] = {}

    def numbered(found: re.Match[str]) -> str:
        return str(addresses.setdefault(found[0], len(addresses)))

    for name, node in module.nodes.items():
        fields = dict(node.items)
        if node.kind == "!DIFile":
            parts = (os.fsdecode(tokens.string_value(fields[k])) for k in ("directory", "filename"))
            file = _UNSAFE_IN_PTX.sub("_", locations.portable(os.path.join(*parts)))
            module.nodes[name] = node.changed(directory='"."', filename=f'"{file}"')
        else:
            keys = [key for key in ("identifier", "name") if key in fields]
            module.nodes[name] = node.changed(
                **{k: _ADDRESS.sub(numbered, fields[k]) for k in keys}
            )
