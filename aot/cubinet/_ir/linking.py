"""Join the modules of a program into one."""

from collections.abc import Iterable, Mapping

from . import cfg, tokens
from .module import Function, Module, Variable

_LOCAL = {"internal", "private"}
_LISTS = ("!nvvm.annotations", "!llvm.dbg.cu")  # other named metadata is the same in each module


def link(modules: Iterable[Module]) -> Module:
    """One module with all that these hold. Of two definitions of a name, the first counts."""
    first, *others = modules
    whole = first.copy()
    for number, other in enumerate(others, 1):
        whole = _joined(whole, other, number)
    return whole


def pruned(module: Module, entry: str) -> Module:
    """A copy with only the symbols that `entry` reaches."""
    module = module.copy()
    used = cfg.reachable({name: each.symbols for name, each in module.symbols.items()}, [entry])
    module.symbols = {name: each for name, each in module.symbols.items() if name in used}
    return module


def _joined(whole: Module, other: Module, number: int) -> Module:
    first = whole.free_node
    theirs = {name: f"!{first + int(name[1:])}" for name in other.nodes if name[1:].isdigit()}
    ours: dict[str, str] = {}
    for name, symbol in other.symbols.items():
        # Only a local symbol can take another name: a later module may mean the other one.
        if name in whole.symbols and _LOCAL & {*symbol.flags, *whole.symbols[name].flags}:
            names = theirs if _LOCAL & {*symbol.flags} else ours
            names[name] = tokens.spell("@", f"{tokens.bare(name)}_{number}")
    whole, other = whole.renamed(ours) if ours else whole, other.renamed(theirs)

    taken = {
        name: symbol
        for name, symbol in other.symbols.items()
        if name not in whole.symbols
        or (_is_defined(symbol) and not _is_defined(whole.symbols[name]))
    }
    whole = _using(whole, taken)
    other = _using(other, whole.symbols | taken)
    for name in taken:
        whole.symbols.pop(name, None)
        whole.symbols[name] = other.symbols[name]
    for name, node in other.nodes.items():
        if name in _LISTS and name in whole.nodes:
            whole.nodes[name] = node._replace(items=whole.nodes[name].items + node.items)
        whole.nodes.setdefault(name, node)
    whole.types |= other.types
    return whole


def _using(module: Module, symbols: Mapping[str, Function | Variable]) -> Module:
    """With a cast at each use of a symbol that has another type in `symbols`."""
    casts = {
        name: f"bitcast ({_address(symbols[name])} {name} to {_address(own)})"
        for name, own in module.symbols.items()
        if name in symbols and _address(symbols[name]) != _address(own)
    }
    return module.rewritten(lambda _, at: [at.renamed(casts)]) if casts else module


def _is_defined(symbol: Function | Variable) -> bool:
    return bool(symbol.blocks if isinstance(symbol, Function) else symbol.initializer)


def _address(symbol: Function | Variable) -> str:
    space = symbol.space if isinstance(symbol, Variable) else 0
    return f"{symbol.type} addrspace({space})*" if space else f"{symbol.type}*"
