"""Settle the claims that LLVM has left open, from the least and greatest value of each integer.

LLVM forgets a range on its way into a loop, so it cannot tell that `y + dy` fits 32 bits. This
reads its optimised code, and trusts none of the flags in it: all arithmetic may wrap around.
"""

from collections import Counter

from .._ir import cfg, types
from .._ir.module import Function, Instruction, Value
from .assumptions import REGISTERS

Interval = tuple[int, int]  # signed, with both ends
Test = tuple[str, str, Value, int]  # from which block on, a predicate, the other side, and a shift
Sum = Counter[Value]  # each value with its factor

_ONE = Value("i64", "1")
_DEPTH = 12  # of the operations that are followed
_MOST_TESTS = 32  # of one value, so that the time stays in step with the length of the code
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


class Intervals:
    def __init__(self, function: Function) -> None:
        self._definitions = function.definitions()
        self._spans = _spans(function)
        self._tests: dict[str, list[Test]] = {}
        self._found: dict[tuple[str, str], Interval] = {}
        for at in function.entry:
            if at.callee == "@llvm.assume":
                self._learn(next(iter(function.blocks)), at.operands[0], holds=True)
        for label, before in cfg.predecessors(cfg.successors(function)).items():
            end = function.blocks[before[0]][-1] if len(before) == 1 else None
            if end and end.opcode == "br" and len(end.operands) == 3:
                self._learn(label, end.operands[0], holds=end.operands[1].name == label)

    def holds(self, claim: Value, block: str, depth: int = _DEPTH) -> bool:
        """Whether an i1 is true whenever that block runs."""
        if not (at := self._definitions.get(claim.name)) or not depth:
            return claim.name == "true"
        if parts := _parts(at, holds=True):
            return all(self.holds(part, block, depth - 1) for part in parts)
        if at.opcode != "icmp" or not _is_integer(at.operands[0]):
            return False
        left, right = (self._of(operand, block, _DEPTH) for operand in at.operands)
        low, high = _limited(left, _changed(at.flags[-1], _OPPOSITE), right)
        return low > high or self._is_ordered(at, block)

    def _is_ordered(self, test: Instruction, block: str) -> bool:
        """Prove a comparison such as `i + 1 - n < n` by putting `n - 1` in the place of `i`."""
        relation, (lower, upper) = test.flags[-1][-2:], test.operands
        if relation in ("eq", "ne"):
            return False
        if relation[0] == "g":
            lower, upper = upper, lower
        if test.flags[-1][0] == "u" and self._of(lower, block, _DEPTH)[0] < 0:
            return False
        excess: Sum = Counter()
        self._add(excess, lower, 1, block, _DEPTH)
        self._add(excess, upper, -1, block, _DEPTH)
        sums = [excess]
        for value, factor in excess.items():
            for start, predicate, other, shift in self._tests.get(value.name, ())[:_MOST_TESTS]:
                plain = predicate[0] == "s" or self._of(other, block, _DEPTH)[0] >= 0
                below = predicate[1:] == "lt" and plain and not shift
                if factor > 0 and below and self._dominates(start, block):
                    sums.append(excess.copy())
                    sums[-1].subtract({value: factor, _ONE: factor})
                    self._add(sums[-1], other, factor, block, _DEPTH)
        most = min(
            sum(factor * self._of(value, block, _DEPTH)[factor > 0] for value, factor in s.items())
            for s in sums
        )
        return most <= (0 if relation[1] == "e" else -1)

    def _add(self, total: Sum, value: Value, factor: int, block: str, depth: int) -> None:
        """Add `factor * value` to `total`, term by term so far as nothing wraps around.

        A value that has been tested against a bound stays whole.
        """
        tested = any(test[1][1:] == "lt" for test in self._tests.get(value.name, ()))
        at = None if tested else self._definitions.get(value.name)
        if value.integer is not None:
            total[_ONE] += factor * value.integer
        elif (
            at
            and depth
            and at.opcode in ("add", "sub", "sext", "zext")
            and _is_integer(at.operands[0])  # a true i1 counts as -1, which `zext` makes 1
            and self._is_exact(at, block)
        ):
            self._add(total, at.operands[0], factor, block, depth // 2)
            for second in at.operands[1:]:
                sign = -1 if at.opcode == "sub" else 1
                self._add(total, second, sign * factor, block, depth // 2)
        else:
            total[Value(value.type, value.name)] += factor

    def _is_exact(self, at: Instruction, block: str) -> bool:
        found = self._computed(at, block, _DEPTH)
        return _within(found, _whole(at.type)) == found

    def _learn(self, block: str, condition: Value, *, holds: bool, depth: int = _DEPTH) -> None:
        if not (at := self._definitions.get(condition.name)) or not depth:
            return
        for part in _parts(at, holds=holds):
            self._learn(block, part, holds=holds, depth=depth - 1)
        if at.opcode != "icmp" or not _is_integer(at.operands[0]):
            return
        predicate = at.flags[-1] if holds else _changed(at.flags[-1], _OPPOSITE)
        left, right = at.operands
        for value, test, other in (
            (left, predicate, right),
            (right, _changed(predicate, _MIRRORED), left),
        ):
            self._tests.setdefault(value.name, []).append((block, test, other, 0))
            made = self._definitions.get(value.name)
            if made and made.opcode == "add" and (shift := made.operands[1].integer):
                self._tests.setdefault(made.operands[0].name, []).append(
                    (block, test, other, shift)
                )

    def _of(self, value: Value, block: str, depth: int) -> Interval:
        if value.integer is not None:
            return value.integer, value.integer
        key, whole = (value.name, block), _whole(value.type)
        if key in self._found or not depth:
            return self._found.get(key, whole)
        self._found[key] = whole  # for a value that depends on itself
        at = self._definitions.get(value.name)
        computed = self._computed(at, block, depth - 1) if at else None
        low, high = self._found[key] = _within(computed, whole)
        for start, predicate, other, shift in self._tests.get(value.name, ())[:_MOST_TESTS]:
            if self._dominates(start, block):
                bound = self._of(other, block, depth - 1)
                least, most = _limited(whole if shift else (low, high), predicate, bound)
                least, most = _within((least - shift, most - shift), whole)
                if max(low, least) <= min(high, most):  # or else the block never runs
                    low, high = max(low, least), min(high, most)
        self._found[key] = low, high
        return low, high

    def _computed(self, at: Instruction, block: str, depth: int) -> Interval | None:
        """The range of its result, if that did not wrap around."""
        if at.opcode == "phi":
            pairs = zip(at.operands[::2], at.operands[1::2], strict=True)
            return _hull([self._of(value, label.name, depth) for value, label in pairs])
        if at.callee.startswith("@llvm.nvvm.read.ptx.sreg."):
            name, axis = at.callee.split(".")[-2:]
            known = REGISTERS.get(name)
            return known and (known[0], known[1]["xyz".index(axis)] - 1)
        operands = at.operands[1:] if at.opcode == "select" else at.operands
        if at.opcode in ("zext", "sext") and operands[0].type == "i1":
            return (0, 1) if at.opcode == "zext" else (-1, 0)
        if not operands or not all(map(_is_integer, operands)):
            return None
        name = at.callee.split(".")[1] if at.callee.startswith("@llvm.") else at.opcode
        return _result(name, [self._of(operand, block, depth) for operand in operands])

    def _dominates(self, upper: str, block: str) -> bool:
        inner = self._spans.get(block)
        return inner is not None and inner.start in self._spans.get(upper, ())


def _spans(function: Function) -> dict[str, range]:
    """Number the blocks so that each is followed by those that it dominates, and give that run."""
    above = cfg.dominators(function)
    order = [label for label in cfg.program_order(function) if isinstance(label, str)]
    sizes = dict.fromkeys(order, 1)
    for label in reversed(order[1:]):
        sizes[above[label]] += sizes[label]
    spans, free = {}, {"": 0}
    for label in order:
        start = free[parent := above.get(label, "")]
        spans[label] = range(start, start + sizes[label])
        free[parent], free[label] = spans[label].stop, start + 1
    return spans


def _result(operation: str, operands: list[Interval]) -> Interval | None:
    (a, b), (c, d) = operands[0], operands[-1]
    positive = a >= 0 and c >= 0
    match operation:
        case "sext" | "trunc":
            return a, b
        case "zext" if positive:
            return a, b
        case "select":
            return _hull(operands)
        case "add":
            return a + c, b + d
        case "sub":
            return a - d, b - c
        case "mul":
            return _hull([(x * y, x * y) for x in (a, b) for y in (c, d)])
        case "shl" if 0 <= c == d < 32:
            return a << c, b << c
        case "smin" | "umin" if positive or operation == "smin":
            return min(a, c), min(b, d)
        case "smax" | "umax" if positive or operation == "smax":
            return max(a, c), max(b, d)
        case "and" if c >= 0:
            return 0, d
        case "udiv" | "sdiv" | "lshr" | "ashr" if positive:
            return 0, b
        case "sdiv":
            return -max(-a, b), max(-a, b)
        case "and" | "or" | "xor":
            bound = 1 << max(max(~a, b, ~c, d), 0).bit_length()
            return 0 if positive else -bound, bound - 1
        case "urem" if c >= 0:  # a division by zero has been ruled out
            return 0, d
        case "srem" if c >= 0:
            return 0 if a >= 0 else -d, d
    return None


def _limited(value: Interval, predicate: str, other: Interval) -> Interval:
    """What is left of `value` if it compares so with `other`. Its ends may then be crossed."""
    (low, high), relation = value, predicate[-2:]
    if predicate[0] == "u":
        if other[0] < 0 or (relation[0] == "g" and low < 0):
            return value
        low = max(low, 0)
    if relation in ("lt", "le", "eq"):
        high = min(high, other[1] - (relation == "lt"))
    if relation in ("gt", "ge", "eq"):
        low = max(low, other[0] + (relation == "gt"))
    return low, high


def _parts(at: Instruction, *, holds: bool) -> tuple[Value, ...]:
    """The conditions that are all true if it holds, or else all false."""
    if at.opcode == ("and" if holds else "or"):
        return at.operands
    if at.opcode == "select" and at.operands[1 + holds].name == ("false" if holds else "true"):
        return at.operands[0], at.operands[2 - holds]
    return ()


def _changed(predicate: str, relations: dict[str, str]) -> str:
    return predicate[:-2] + relations.get(predicate[-2:], predicate[-2:])


def _is_integer(value: Value) -> bool:
    return (types.width(value.type) or 0) > 1


def _whole(kind: str) -> Interval:
    half = 1 << (types.width(kind) or 64) - 1
    return -half, half - 1


def _within(found: Interval | None, whole: Interval) -> Interval:
    return found if found and whole[0] <= found[0] and found[1] <= whole[1] else whole


def _hull(intervals: list[Interval]) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)
