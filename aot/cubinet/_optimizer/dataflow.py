"""What flows where. This only decides what is worth doing, so it need not be exact."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from .code import LOCAL, unquoted

Node = TypeVar("Node")

_DEFINITION = re.compile(rf"^ +({LOCAL}) = (?!load |atomicrmw |cmpxchg )(.*)$", re.MULTILINE)


def reachable(edges: Mapping[Node, Iterable[Node]], starts: Iterable[Node]) -> set[Node]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        new = set(edges.get(pending.pop(), ())) - seen
        seen |= new
        pending += new
    return seen


def sources(text: str, values: Iterable[str]) -> set[str]:
    """The unquoted names that `values` are computed from in the IR `text`, short of memory."""
    operands = {
        unquoted(name): [unquoted(operand) for operand in re.findall(LOCAL, rest)]
        for name, rest in _DEFINITION.findall(text)
    }
    return reachable(operands, map(unquoted, values))
