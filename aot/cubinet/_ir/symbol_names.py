"""Name symbols after their entry, so that IR does not depend on a front end's counters."""

from collections.abc import Sequence

from . import tokens
from .module import Module, Variable

SHARED = 3  # the address space


def canonical(modules: Sequence[Module], old_entry: str, entry: str) -> list[Module]:
    """Order the modules as the first one reaches them, and name what they define after `entry`.

    With that prefix, the helpers of two exported functions do not collide in one link. Both
    entries are given without their sigil.
    """
    homes: dict[str, int] = {}
    roles = {}
    for index, module in enumerate(modules):
        for function in module.functions:
            homes.setdefault(function.name, index)
            roles[function.name] = "function"
        for variable in filter(_is_ours, module.variables):
            roles[variable.name] = "shared" if variable.space == SHARED else "data"

    names, order = {tokens.spell("@", old_entry): entry}, [0]
    for index in order:
        for symbol in modules[index].symbols.values():
            for name in (symbol.name, *symbol.symbols):
                if name not in roles or name in names:
                    continue
                if (bare := tokens.bare(name)).startswith(f"{old_entry}__"):
                    names[name] = entry + bare.removeprefix(old_entry)  # the launcher reads these
                else:
                    names[name] = f"{entry}_{roles[name]}{len(names)}"
                if homes.get(name, index) not in order:
                    order.append(homes[name])
    return [_renamed(modules[index], names) for index in order]


def moved(module: Module, old_entry: str, entry: str) -> Module:
    """A module with canonical names, under another entry."""
    own = (n for n in module.symbols if f"{tokens.bare(n)}_".startswith(f"{old_entry}_"))
    return _renamed(module, {n: entry + tokens.bare(n).removeprefix(old_entry) for n in own})


def _is_ours(variable: Variable) -> bool:
    """Dynamic shared memory has no initializer, yet nothing outside knows its name."""
    defined = bool(variable.initializer) or variable.space == SHARED
    return defined and "appending" not in variable.flags


def _renamed(module: Module, names: dict[str, str]) -> Module:
    module = module.renamed({old: tokens.spell("@", new) for old, new in names.items()})
    linkage = {f'"{tokens.bare(old)}"': f'"{new}"' for old, new in names.items()}
    for name, node in module.nodes.items():
        if new := linkage.get(dict(node.items).get("linkageName", "")):
            module.nodes[name] = node.changed(linkageName=new)
    return module
