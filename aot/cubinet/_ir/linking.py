"""Join the modules of a program into one."""

from collections.abc import Iterable

from . import cfg, tokens
from .module import Function, Module, Variable

_LOCAL = {"internal", "private"}
_LISTS = ("!nvvm.annotations", "!llvm.dbg.cu")  # other named metadata is the same in each module


def link(modules: Iterable[Module]) -> Module:
    """One module with all that these hold. Of two definitions of a name, the first counts."""
    first, *others = modules
    whole = first.copy()
    for number, other in enumerate(others, 1):
        _add(whole, other, number)
    return whole


def pruned(module: Module, entry: str) -> Module:
    """A copy with only the symbols that `entry` reaches."""
    module = module.copy()
    used = cfg.reachable({name: each.symbols for name, each in module.symbols.items()}, [entry])
    module.symbols = {name: each for name, each in module.symbols.items() if name in used}
    return module


def _add(whole: Module, other: Module, number: int) -> None:
    first = whole.free_node
    new = {name: f"!{first + int(name[1:])}" for name in other.nodes if name[1:].isdigit()}
    casts = {}
    for name, symbol in other.symbols.items():
        if (old := whole.symbols.get(name)) is None:
            continue
        if _LOCAL & {*symbol.flags, *old.flags}:
            new[name] = tokens.spell("@", f"{tokens.bare(name)}_{number}")
        elif _address(old) != _address(symbol) and not _is_defined(symbol):
            casts[name] = f"bitcast ({_address(old)} {name} to {_address(symbol)})"
    other = other.renamed(new)
    if casts:
        other = other.rewritten(lambda _, at: [at.renamed(casts)])

    for name, symbol in other.symbols.items():
        old = whole.symbols.get(name)
        if old is None or (_is_defined(symbol) and not _is_defined(old)):
            whole.symbols.pop(name, None)
            whole.symbols[name] = symbol
    for name, node in other.nodes.items():
        if name in _LISTS and name in whole.nodes:
            whole.nodes[name] = node._replace(items=whole.nodes[name].items + node.items)
        whole.nodes.setdefault(name, node)
    whole.types |= other.types


def _is_defined(symbol: Function | Variable) -> bool:
    return bool(symbol.blocks if isinstance(symbol, Function) else symbol.initializer)


def _address(symbol: Function | Variable) -> str:
    space = symbol.space if isinstance(symbol, Variable) else 0
    return f"{symbol.type} addrspace({space})*" if space else f"{symbol.type}*"
