"""Load and store 16 bytes at once where a thread walks along its own row. `rows` finds those loops.

The rounds run in their old order, so the arithmetic stays as it is. In place of IR, which is long:

    while left: total += row[k] * x[k]; k += 1; left -= 1

becomes

    if left >= (8 if every row starts aligned else 64):
        while &row[k] is not aligned: one round
        while left >= 4: held = row[k : k + 4]; four rounds, which read `held`
    while left: one round

The first test depends on the kernel's parameters alone, so all threads take the same way.
"""

import itertools

from ..._ir import cloning, types
from ..._ir.cloning import Blocks
from ..._ir.module import Function, Instruction, Module, Value, derived
from ..._ir.parser import code
from ..._ir.polynomials import Polynomial
from ..edits import change_parameter
from ..facts import Facts
from .rows import WIDEST, Row, Walk

# The fewest wide rounds that pay for the choice, and for the single rounds at either end.
# The launcher's condition `long` has the second number too.
_LEAST_ALIGNED, _LEAST_PEELED = 2, 16


def run(module: Module, facts: Facts, walks: list[Walk]) -> Module:
    module = module.copy()
    # NVVM no longer finds this out once an address is tested, and needs it for its read-only loads.
    for array in (a for a in facts.arguments if a.is_array and not a.type["written"]):
        change_parameter(module.function(facts.entry), array.data, array.data, "readonly")
    for walk in walks:
        _Widening(module.function(facts.entry), walk).apply()
    return module


class _Widening:
    def __init__(self, function: Function, walk: Walk) -> None:
        self._function, self._walk, self._header = function, walk, walk.loop.header
        self._body = {label: b for label, b in function.blocks.items() if label in walk.loop.blocks}
        self._numbers = itertools.count()

    def apply(self) -> None:
        function, header, walk = self._function, self._header, self._walk
        buffers = [self._variable(f"[{walk.width * row.size} x i8]") for row in walk.rows]
        starts = [self._variable("i8*") for _ in walk.rows]
        added = self._choice() | self._peeling()
        for lane in range(walk.width):
            added |= self._round(lane, buffers, starts)
        blocks: Blocks = {}
        for label, block in function.blocks.items():
            if label not in walk.loop.blocks:
                block[-1] = block[-1].renamed({header: derived(header, "choice")})
            blocks |= added if label == header else {}
            blocks[label] = block
        function.blocks = blocks

    def _choice(self) -> Blocks:
        header, walk, first = self._header, self._walk, self._walk.rows[0]
        ((label, block),) = cloning.clone({header: self._body[header]}, "choice").items()
        block.pop()
        opening = {term: n for term, n in first.address.items() if term != (header,)}  # in round 0
        aligned = self._divides(block, WIDEST, opening)
        tests = [self._divides(block, first.size, opening)]
        tests += (self._divides(block, WIDEST * row.size, walk.drift(row)) for row in walk.rows[1:])
        few, many = _LEAST_ALIGNED * walk.width, _LEAST_PEELED * walk.width
        least = self._add(block, f"select i1 {aligned}, i32 {few}, i32 {many}")
        worth_it = self._all(block, [*tests, self._enough(block, "choice", least)])
        start, wide, peeled = (derived(header, part) for part in ("start", "lane0", "peeled"))
        block += code(f"br i1 {worth_it}, label {start}, label {header}")
        return {label: block, start: code(f"br i1 {aligned}, label {wide}, label {peeled}")}

    def _peeling(self) -> Blocks:
        """Single rounds, until the next element of the first row is aligned."""
        header, first = self._header, self._walk.rows[0]
        done, again = self._variable("i1"), derived(header, "again")
        leader, offset = first.accesses[0]

        def note(at: Instruction) -> list[Instruction]:
            lines = [at]
            if at is leader:
                address = self._add(lines, f"ptrtoint {at.operands[-1]} to i64")
                low = self._add(lines, f"and i64 {address}, {WIDEST - 1}")
                last = self._add(lines, f"icmp eq i64 {low}, {WIDEST - first.size + offset}")
                lines += code(f"store i1 {last}, i1* {done}")
            return lines

        body = {label: [new for at in b for new in note(at)] for label, b in self._body.items()}
        blocks: Blocks = self._copy(body, "peeled", again) | {again: []}
        ready = self._add(blocks[again], f"load i1, i1* {done}")
        wide, peeled = derived(header, "lane0"), derived(header, "peeled")
        blocks[again] += code(f"br i1 {ready}, label {wide}, label {peeled}")
        return blocks

    def _round(self, lane: int, buffers: list[str], starts: list[str]) -> Blocks:
        """A round in which each row's accesses go to its buffer, which NVVM keeps in registers."""
        walk, header, suffix = self._walk, self._header, f"lane{lane}"

        def redirect(at: Instruction) -> list[Instruction]:
            for row, buffer, start in zip(walk.rows, buffers, starts, strict=True):
                offset = next((offset for each, offset in row.accesses if each is at), None)
                if offset is None:
                    continue
                lines, pointer = list[Instruction](), at.operands[-1]
                if lane == 0 and at is row.accesses[0][0]:
                    address = self._add(lines, f"bitcast {pointer} to i8*")
                    address = self._add(lines, f"getelementptr i8, i8* {address}, i64 {-offset}")
                    lines += code(f"store i8* {address}, i8** {start}")
                    if row.does("load"):
                        self._move(lines, row, buffer, start, fill=True)
                place = self._place(lines, row, buffer, lane * row.size + offset, pointer.type)
                lines.append(at._replace(operands=(*at.operands[:-1], Value(pointer.type, place))))
                if row.does("store") and lane == walk.width - 1 and at is row.accesses[-1][0]:
                    self._move(lines, row, buffer, start, fill=False)
                return lines
            return [at]

        body = {label: [new for at in b for new in redirect(at)] for label, b in self._body.items()}
        blocks = self._copy(body, suffix, derived(header, f"lane{(lane + 1) % walk.width}"))
        if lane == 0:
            top = blocks[derived(header, suffix)]
            onward = top.pop().operands[0]
            top += code(f"br i1 {self._enough(top, suffix, walk.width)}, {onward}, label {header}")
        return blocks

    def _copy(self, body: Blocks, suffix: str, following: str) -> Blocks:
        """One round that does not ask whether it is due, and then goes to `following`."""
        own = derived(self._header, suffix)
        blocks = cloning.clone(body, suffix)
        for block in blocks.values():
            block[-1] = block[-1].renamed({own: following})
        blocks[own][-1:] = code(f"br {blocks[own][-1].operands[1]}")
        return blocks

    def _move(
        self, lines: list[Instruction], row: Row, buffer: str, start: str, *, fill: bool
    ) -> None:
        """One wide load into the buffer, or one wide store from it."""
        size = self._walk.width * row.size
        step = min(size, max(row.size, 4))
        word, count = f"i{8 * step}", size // step
        whole = f"<{count} x {word}>" if count > 1 else word
        address = self._add(lines, f"load i8*, i8** {start}")
        address = self._add(lines, f"bitcast i8* {address} to {whole}*")
        value = (
            self._add(lines, f"load {whole}, {whole}* {address}, align {size}") if fill else "undef"
        )
        for index in range(count):
            place = self._place(lines, row, buffer, index * step, f"{word}*")
            if fill:
                take = f"extractelement {whole} {value}, i32 {index}"
                part = self._add(lines, take) if count > 1 else value
                lines += code(f"store {word} {part}, {word}* {place}")
            else:
                part = self._add(lines, f"load {word}, {word}* {place}")
                put = f"insertelement {whole} {value}, {word} {part}, i32 {index}"
                value = self._add(lines, put) if count > 1 else part
        if not fill:
            lines += code(f"store {whole} {value}, {whole}* {address}, align {size}")

    def _place(self, lines: list[Instruction], row: Row, buffer: str, at: int, kind: str) -> str:
        whole = f"[{self._walk.width * row.size} x i8]"
        byte = self._add(lines, f"getelementptr {whole}, {whole}* {buffer}, i32 0, i32 {at}")
        return self._add(lines, f"bitcast i8* {byte} to {kind}")

    def _enough(self, lines: list[Instruction], suffix: str, least: str | int) -> str:
        counts = (derived(count.name, suffix) for count in self._walk.counts)
        return self._all(lines, [self._add(lines, f"icmp uge i32 {n}, {least}") for n in counts])

    def _divides(self, lines: list[Instruction], number: int, polynomial: Polynomial) -> str:
        """A test that it is a multiple of a power of two, whatever all but the parameters are."""
        parameters = {each.name: each.type for each in self._function.parameters}
        factors: dict[tuple[str, ...], str] = {}  # of each product of the other atoms
        for term, factor in polynomial.items():
            if factor % number == 0:
                continue
            value = str(factor)
            for name in filter(parameters.__contains__, term):
                kind = parameters[name]
                cast = {"i32": "bitcast", "i64": "trunc"}.get(kind, "ptrtoint")
                assert cast != "ptrtoint" or types.is_pointer(kind)
                low = self._add(lines, f"{cast} {kind} {name} to i32")
                value = self._add(lines, f"mul i32 {value}, {low}")
            others = tuple(atom for atom in term if atom not in parameters)
            factors[others] = self._add(lines, f"add i32 {factors.get(others, 0)}, {value}")
        bits = "0"
        for value in factors.values():
            bits = self._add(lines, f"or i32 {bits}, {value}")
        rest = self._add(lines, f"and i32 {bits}, {number - 1}")
        return self._add(lines, f"icmp eq i32 {rest}, 0")

    def _all(self, lines: list[Instruction], tests: list[str]) -> str:
        result = tests[0]
        for test in tests[1:]:
            result = self._add(lines, f"and i1 {result}, {test}")
        return result

    def _variable(self, kind: str) -> str:
        lines: list[Instruction] = []
        name = self._add(lines, f"alloca {kind}, align {WIDEST}")
        self._function.entry[:0] = lines
        return name

    def _add(self, lines: list[Instruction], text: str) -> str:
        name = derived(self._header, f"wide{next(self._numbers)}")
        lines += code(f"{name} = {text}")
        return name
