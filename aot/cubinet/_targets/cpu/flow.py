"""The loops of a function, and an order of its blocks in which divergent threads meet again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .text import NAME, Function

Graph = dict[str, list[str]]


@dataclass(frozen=True)
class Loop:
    header: str
    blocks: frozenset[str]


def program_order(function: Function) -> list[str | Loop]:
    """Reachable blocks, each before all that it leads to except by a loop's next round.

    The blocks of a loop stand together, and are followed by the `Loop` itself.
    """
    graph = {
        label: re.findall(rf"label %({NAME})", block[-1])
        for label, block in function.blocks.items()
    }
    return list(_order(graph, next(iter(graph))))


def _order(graph: Graph, start: str) -> Iterator[str | Loop]:
    # Kosaraju's algorithm finds the strongly connected components in topological order.
    forward = _postorder(graph, start, set())
    backward: Graph = {label: [] for label in forward}
    for label in forward:
        for successor in graph[label]:
            backward[successor].append(label)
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
