"""Small edits of a function in SSA form, made in place.

They take it that no block has two edges to one other, which `without_switches` sees to.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping

from .module import Function, Instruction, Value

Namer = Callable[[], str]
_PREFIX = '%"v:'


def namer(function: Function) -> Namer:
    """A source of names that `function` does not have. Use one at a time."""
    names = itertools.chain(function.blocks, (at.result for at in function.instructions))
    numbers = (name[len(_PREFIX) : -1] for name in names if name.startswith(_PREFIX))
    count = itertools.count(1 + max((int(n) for n in numbers if n.isdigit()), default=0))
    return lambda: f'{_PREFIX}{next(count)}"'


def jump(label: str) -> Instruction:
    return Instruction("", "br", "void", (Value("label", label),))


def branch(condition: str, then: str, otherwise: str) -> Instruction:
    operands = Value("i1", condition), Value("label", then), Value("label", otherwise)
    return Instruction("", "br", "void", operands)


def load(result: str, kind: str, address: str) -> Instruction:
    return Instruction(result, "load", kind, (Value(f"{kind}*", address),))


def store(value: Value, address: str) -> Instruction:
    operands = Value(value.type, value.name), Value(f"{value.type}*", address)
    return Instruction("", "store", "void", operands)


def variable(name: str, kind: str) -> Instruction:
    return Instruction(name, "alloca", f"{kind}*", (), element=kind)


def phi(result: str, kind: str, values: Mapping[str, str]) -> Instruction:
    """`values` has the value that comes from each block."""
    pairs = ((Value(kind, value), Value("label", label)) for label, value in values.items())
    return Instruction(result, "phi", kind, tuple(itertools.chain(*pairs)))


def incoming(at: Instruction) -> dict[str, str]:
    """The value that a `phi` takes from each block."""
    pairs = zip(at.operands[::2], at.operands[1::2], strict=True)
    return {label.name: value.name for value, label in pairs}


def targets(block: list[Instruction]) -> list[str]:
    return [each.name for each in block[-1].operands if each.type == "label"]


def phi_count(block: list[Instruction]) -> int:
    return next(n for n, at in enumerate(block) if at.opcode != "phi")


def substituted(at: Instruction, new: Mapping[str, str]) -> Instruction:
    """With other operands in place of some locals. A replacement may be replaced in its turn."""
    if not any(name in new for _, name, _ in at.operands):
        return at
    return at._replace(
        operands=tuple([Value(kind, final(name, new), more) for kind, name, more in at.operands])
    )


def final(name: str, new: Mapping[str, str]) -> str:
    while name in new:
        name = new[name]
    return name


def substitute(function: Function, new: Mapping[str, str]) -> None:
    for block in function.blocks.values() if new else ():
        block[:] = [substituted(at, new) for at in block]


def change_source(block: list[Instruction], old: str, new: Iterable[str]) -> None:
    """What the `phi`s of a block took from `old` now comes from the blocks `new`, if any."""
    for position in range(phi_count(block)):
        at = block[position]
        values = incoming(at)
        values |= dict.fromkeys(new, values.pop(old))
        block[position] = phi(at.result, at.type, values)


def gather(function: Function, sources: list[str], target: str, fresh: Namer) -> str:
    """Lead the edges from `sources` to `target` through one new block, and return its label."""
    label, block = fresh(), function.blocks[target]
    merged = []
    for position in range(phi_count(block)):
        at = block[position]
        values = incoming(at)
        merged.append(phi(fresh(), at.type, {source: values.pop(source) for source in sources}))
        block[position] = phi(at.result, at.type, values | {label: merged[-1].result})
    function.blocks[label] = [*merged, jump(target)]
    for source in sources:
        function.blocks[source][-1] = substituted(function.blocks[source][-1], {target: label})
    return label


def without_switches(function: Function) -> None:
    """Leave only jumps, and branches to two different blocks."""
    fresh = namer(function)
    for label, block in list(function.blocks.items()):
        end, sources = block[-1], dict[str, list[str]]()
        if end.opcode == "br" and len(set(targets(block))) == 1 < len(end.operands):
            block[-1] = jump(end.operands[1].name)
            sources[end.operands[1].name] = [label]
        elif end.opcode == "switch":
            value, default, *cases = end.operands
            block.pop()
            here = label
            for constant, target in zip(cases[::2], cases[1::2], strict=True):
                test, following = fresh(), fresh()
                function.blocks[here] += [
                    Instruction(test, "icmp", "i1", (value, constant), ("eq",)),
                    branch(test, target.name, following),
                ]
                sources.setdefault(target.name, []).append(here)
                here, function.blocks[following] = following, []
            function.blocks[here].append(jump(default.name))
            sources.setdefault(default.name, []).append(here)
        for name, new in sources.items():
            change_source(function.blocks[name], label, new)
