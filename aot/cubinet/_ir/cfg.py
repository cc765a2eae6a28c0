"""Control flow: the graph of a function's blocks, its dominators and its loops."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from .module import Function

Item = TypeVar("Item")
Graph = dict[str, list[str]]  # each block's label -> the labels that follow it; the entry is first


@dataclass(frozen=True)
class Loop:
    header: str
    blocks: frozenset[str]  # those of the loops inside it too


def successors(function: Function) -> Graph:
    return {
        label: [operand.name for operand in block[-1].operands if operand.type == "label"]
        for label, block in function.blocks.items()
    }


def predecessors(graph: Graph) -> Graph:
    backward: Graph = {label: [] for label in graph}
    for label, following in graph.items():
        for successor in following:
            backward[successor].append(label)
    return backward


def reachable(edges: Mapping[Item, Iterable[Item]], starts: Iterable[Item]) -> set[Item]:
    """`starts`, and all that a path in any kind of graph leads to from them."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        new = set(edges.get(pending.pop(), ())) - seen
        seen |= new
        pending += new
    return seen


def dominators(function: Function) -> dict[str, str]:
    """For each reachable block but the entry, the last block that every path to it goes through."""
    graph = successors(function)
    return _dominators(graph, next(iter(graph)))


def post_dominators(function: Function, end: str) -> dict[str, str]:
    """For each other block that leads to `end`, the first block that all its paths there share."""
    return _dominators(predecessors(successors(function)), end)


def dominates(nearest: Mapping[str, str], first: str, second: str) -> bool:
    """Whether every path to `second` goes through `first`. `nearest` is from `dominators`."""
    while second != first and second in nearest:
        second = nearest[second]
    return second == first


def forward_order(function: Function) -> list[str]:
    """Reachable blocks, each after all that dominate it. It is cheaper than `program_order`."""
    graph = successors(function)
    return _postorder(graph, next(iter(graph)), set())[::-1]


def _dominators(graph: Graph, start: str) -> dict[str, str]:
    backward = predecessors(graph)
    rank = {label: number for number, label in enumerate(_postorder(graph, start, set()))}
    nearest, before = {start: start}, None
    while nearest != before:
        before = dict(nearest)
        for label in list(rank)[-2::-1]:
            meeting, *others = (each for each in backward[label] if each in nearest)
            for other in others:
                while meeting != other:
                    lower, other = sorted((meeting, other), key=rank.__getitem__)
                    meeting = nearest[lower]
            nearest[label] = meeting
    del nearest[start]
    return nearest


def loops(function: Function) -> list[Loop]:
    """Each before those around it. A cycle with several ways in is one loop."""
    return [each for each in program_order(function) if isinstance(each, Loop)]


def program_order(function: Function) -> list[str | Loop]:
    """Reachable blocks, each before all that it leads to except by a loop's next round.

    The blocks of a loop stand together, and are followed by the `Loop` itself.
    """
    graph = successors(function)
    return list(_order(graph, next(iter(graph))))


def _order(graph: Graph, start: str) -> Iterator[str | Loop]:
    # Kosaraju's algorithm finds the strongly connected components in topological order.
    forward = _postorder(graph, start, set())
    backward = predecessors({label: graph[label] for label in forward})
    placed: set[str] = set()
    for header in reversed(forward):
        if header in placed:
            continue
        blocks = frozenset(_postorder(backward, header, placed))
        if len(blocks) == 1 and header not in graph[header]:
            yield header
            continue
        inside = {
            label: [each for each in graph[label] if each in blocks and each != header]
            for label in blocks
        }
        yield from _order(inside, header)
        yield Loop(header, blocks)


def _postorder(graph: Graph, start: str, seen: set[str]) -> list[str]:
    order = []
    seen.add(start)
    path = [(start, iter(graph[start]))]
    while path:
        following = next((label for label in path[-1][1] if label not in seen), None)
        if following is None:
            order.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, iter(graph[following])))
    return order
