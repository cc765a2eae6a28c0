"""Integers and addresses as polynomials, so that two can be compared however they were computed.

    &a[i + 1, j]    is    a + 4 * i * columns + 4 * columns + 4 * j

An *atom* is a value that is no sum or product. The arithmetic is modulo 2**32, in which casts
between i32 and i64 change nothing. That is exact for offsets, since the arrays are `small`.
"""

from collections.abc import Iterable, Mapping

from . import cfg, editing, folding, types
from .module import Function, Instruction, Value

Term = tuple[str, ...]  # the atoms of a product, sorted
Polynomial = dict[Term, int]  # no coefficient is 0

_MOST_TERMS = 24
_HIGHEST_DEGREE = 6
_WHOLE = ("i32", "i64")


def atom(name: str) -> Polynomial:
    return {(name,): 1}


def number(value: int) -> Polynomial:
    return _collected([((), value)])


def added(left: Polynomial, right: Polynomial, factor: int = 1) -> Polynomial:
    """left + factor * right"""
    return combined((1, left), (factor, right))


def combined(*parts: tuple[int, Polynomial]) -> Polynomial:
    """The sum of these polynomials, each times its number."""
    return _collected((term, factor * n) for factor, part in parts for term, n in part.items())


def multiplied(left: Polynomial, right: Polynomial) -> Polynomial:
    return _collected(
        (tuple(sorted(a + b)), m * n) for a, m in left.items() for b, n in right.items()
    )


def substituted(whole: Polynomial, new: Mapping[str, Polynomial]) -> Polynomial:
    terms: list[tuple[Term, int]] = []
    for term, coefficient in whole.items():
        product: Polynomial = {tuple(name for name in term if name not in new): coefficient}
        for name in term:
            product = multiplied(product, new[name]) if name in new else product
        terms += product.items()
    return _collected(terms)


def atoms(whole: Polynomial) -> list[str]:
    return list(dict.fromkeys(name for term in whole for name in term))


def _collected(terms: Iterable[tuple[Term, int]]) -> Polynomial:
    sums: Polynomial = {}
    for term, coefficient in terms:
        sums[term] = sums.get(term, 0) + coefficient
    return {term: low for term, n in sums.items() if (low := folding.wrapped(n, 32))}


class Polynomials:
    """Those of a function's values. Its blocks must be in forward order.

    A counter of one of `loops` is its start plus its step times the number of rounds so far, which
    is an atom with the name of the loop's header.
    """

    def __init__(self, function: Function, named: types.Named, loops: Iterable[cfg.Loop] = ()):
        self._named = named
        self._known: dict[str, Polynomial] = {}
        self._counters: dict[str, tuple[str, Value, Polynomial]] = {}  # header, start and step
        self._compute(function)
        for loop in loops:
            self._find_counters(function, loop)
        if self._counters:
            self._known = {}
            self._compute(function)

    def __getitem__(self, value: Value) -> Polynomial:
        constant = folding.constant(value)
        return (
            self._known.get(value.name, atom(value.name)) if constant is None else number(constant)
        )

    def _compute(self, function: Function) -> None:
        for at in function.instructions:
            found = self._of(at) if at.type in _WHOLE or types.is_pointer(at.type) else None
            if found is None or len(found) > _MOST_TERMS:
                continue
            if max(map(len, found), default=0) <= _HIGHEST_DEGREE:
                self._known[at.result] = found

    def _find_counters(self, function: Function, loop: cfg.Loop) -> None:
        inside = {at.result for label in loop.blocks for at in function.blocks[label]}
        header = function.blocks[loop.header]
        for at in header[: editing.phi_count(header)]:
            values = {source in loop.blocks: v for source, v in editing.incoming(at).items()}
            step = added(self[Value(at.type, values[True])], atom(at.result), -1)
            if len(at.operands) == 4 and inside.isdisjoint(atoms(step)):
                self._counters[at.result] = loop.header, Value(at.type, values[False]), step

    def _of(self, at: Instruction) -> Polynomial | None:
        opcode, operands = at.opcode, at.operands
        if at.result in self._counters:
            header, start, step = self._counters[at.result]
            return added(self[start], multiplied(substituted(step, self._known), atom(header)))
        if opcode in ("add", "sub"):
            return added(self[operands[0]], self[operands[1]], 1 if opcode == "add" else -1)
        if opcode == "mul":
            return multiplied(self[operands[0]], self[operands[1]])
        if opcode == "shl" and operands[1].integer in range(32):
            return multiplied(self[operands[0]], number(1 << int(operands[1].name)))
        if opcode in ("sext", "zext", "trunc", "bitcast", "addrspacecast"):
            whole = operands[0].type in _WHOLE or types.is_pointer(operands[0].type)
            return self[operands[0]] if whole else None
        return self._element(at) if opcode == "getelementptr" else None

    def _element(self, at: Instruction) -> Polynomial | None:
        address, kind = self[at.operands[0]], f"[1 x {at.element}]"
        for index in at.operands[1:]:
            if index.type not in _WHOLE:
                return None
            if self._named.get(kind, kind).startswith(("{", "<{")):
                address = added(address, number(types.offset(kind, int(index.name), self._named)))
                kind = types.member(kind, int(index.name), self._named)
            else:
                kind = types.member(kind, 0, self._named)
                address = added(address, self[index], types.layout(kind, self._named)[0])
        return address
