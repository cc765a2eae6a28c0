"""Find the loops in which each thread walks along a row of its own.

The threads of a warp then touch 32 lines of the cache at each step. An access of 16 bytes costs
the cache little more than a narrow one, so `wide_loops` gives these loops such accesses.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ..._ir import cfg, types
from ..._ir.module import Function, Instruction, Module, Value
from ..._ir.polynomials import Polynomial, combined
from ..._model.manifest import Condition
from .. import fusing
from ..communication import Reach, is_arithmetic, reach
from ..edits import WIDEN
from ..facts import Facts
from ..sketch import ALONG_X, PER_THREAD, REGISTER, Sketch

WIDEST = 16  # bytes of an access

_MOST_ROWS = 4  # in one loop, since each takes four registers
_MOST_STEPS = 200  # instructions in a round of the wide loop. With more, memory is not the limit.
_UNROLLED = 32  # NVVM unrolls a loop of this many rounds, and then joins accesses by itself
_ELEMENTS = ("i8", "i16", "i32", "i64", "half", "float", "double")
_COMPLEX = "{float, float}"
_ONE: Polynomial = {(): 1}
_CHEAP_CALLS = (
    REGISTER,
    *(f"@__nv_{name}" for name in ("fabs", "fmin", "fmax", "fma")),
    *(f"@llvm.{name}" for name in ("smax", "smin", "umax", "umin", "abs", "fabs", "fma", "fmul")),
)


@dataclass(frozen=True)
class Row:
    """Accesses to one element in every round, and to its neighbour in the next."""

    address: Polynomial
    size: int  # of an element
    # In the order in which they run, each with its offset in the element.
    accesses: list[tuple[Instruction, int]]

    def does(self, opcode: str) -> bool:
        return any(at.opcode == opcode for at, _ in self.accesses)


@dataclass(frozen=True)
class Walk:
    loop: cfg.Loop
    depth: int  # how many loops it lies in
    bounds: list[Condition]  # the sizes that its length depends on, as `equals` with no value
    counts: list[Value]  # the header's values that say how many rounds are left
    rows: list[Row]  # the first has the largest elements

    @property
    def width(self) -> int:
        """The rounds that one wide access serves."""
        return WIDEST // self.rows[0].size

    def drift(self, row: Row) -> Polynomial:
        """If `WIDEST * row.size` divides this, the row is aligned whenever the first is."""
        return combined((self.rows[0].size, row.address), (-row.size, self.rows[0].address))


def walks(module: Module, facts: Facts) -> list[Walk]:
    """Those of the entry, into which its callees must have been inlined."""
    function = module.function(facts.entry)
    loops, definitions = cfg.loops(function), function.definitions()
    candidates = [
        (loop, tests)
        for loop in loops
        if not any(other.blocks < loop.blocks for other in loops)
        if (tests := _tests(function.blocks[loop.header][-1].operands[0], definitions))
        if any(_accesses(function, loop.blocks, definitions)) and _can_be_copied(function, loop)
    ]
    if not candidates or reach(module) == Reach.ANYONE:
        return []
    watched = [value.name for _, tests in candidates for test in tests for value in test]
    blocks = frozenset(label for loop, _ in candidates for label in loop.blocks)
    watched += (at.operands[-1].name for _, at in _accesses(function, blocks, definitions))
    sketch = Sketch(module, facts.entry, watched)
    doubts = fusing.doubts(sketch.function) if fusing.has_products(module) else ()
    fragile = {each.block for each in doubts if each.kind != "reused"}
    found = []
    for loop, tests in candidates:
        live = sketch.loops.get(loop.header)
        if not live or fragile & live.blocks or not _is_counted(sketch, live, tests):
            continue
        accesses = list(_accesses(function, live.blocks & loop.blocks, definitions))
        counts = [count for _, count in tests]
        depth = sum(loop.header in other.blocks for other in loops)
        sources = sketch.sources(value.name for n in counts if (value := sketch.value(n)))
        bounds = facts.sizes_among(sources)
        walk = Walk(loop, depth, bounds, counts, _rows(sketch, live, accesses, definitions, facts))
        if walk.rows and walk.width * _steps(sketch, live) <= _MOST_STEPS * WIDEST // 4:
            fixed = {parameter.name for parameter in sketch.function.parameters}
            walk.rows[:] = [
                row for row in walk.rows if _may_divide(WIDEST * row.size, walk.drift(row), fixed)
            ][:_MOST_ROWS]
            found.append(walk)
    return found


def _tests(condition: Value, definitions: dict[str, Instruction]) -> list[tuple[Value, Value]]:
    """For each counter that a loop's header asks: whether it has 32 bits, and the rounds left."""
    if not (at := definitions.get(condition.name)):
        return []
    if at.opcode == "and":
        left, right = (_tests(operand, definitions) for operand in at.operands)
        return left and right and left + right
    test = definitions.get(at.operands[1].name) if at.opcode == "select" else None
    if test and test.flags == ("ne",) and test.operands[1] == Value("i32", "0"):
        return [(at.operands[0], test.operands[0])]
    return []


def _accesses(
    function: Function, blocks: frozenset[str], definitions: dict[str, Instruction]
) -> Iterator[tuple[str, Instruction]]:
    """The loads and stores that do not plainly go to a variable, each after its block."""
    for label in filter(blocks.__contains__, function.blocks):
        for at in function.blocks[label]:
            made = definitions.get(at.operands[-1].name) if at.opcode in ("load", "store") else None
            if made and _is_part(made):
                made = definitions.get(made.operands[0].name)
            if made and made.opcode != "alloca" and not _is_field(made):
                yield label, at


def _is_field(at: Instruction) -> bool:
    return at.opcode == "getelementptr" and len(at.operands) > 2


def _is_part(at: Instruction) -> bool:
    """Whether it is the address of the real or the imaginary part of a complex64."""
    return _is_field(at) and at.element == _COMPLEX and at.operands[1].name == "0"


def _can_be_copied(function: Function, loop: cfg.Loop) -> bool:
    """Only memory may carry values into the next round or out, and the header must only look."""
    header = function.blocks[loop.header]
    if any(at.opcode in ("phi", "store") or at.callee not in ("", WIDEN) for at in header):
        return False
    own = {at.result for label in loop.blocks for at in function.blocks[label]}
    own |= loop.blocks - {loop.header}
    outside = (at for label, b in function.blocks.items() if label not in loop.blocks for at in b)
    return header[-1].operands[1].name in loop.blocks and not any(
        own.intersection(at.locals) or (at.opcode == "phi" and loop.header in at.locals)
        for at in outside
    )


def _is_counted(sketch: Sketch, loop: cfg.Loop, tests: list[tuple[Value, Value]]) -> bool:
    """Whether only its counters end it, and after as many rounds in every thread."""
    graph = cfg.successors(sketch.function)
    if any(not loop.blocks.issuperset(graph[label]) for label in loop.blocks - {loop.header}):
        return False
    for narrow, count in tests:
        value = sketch.value(count)
        if sketch.value(narrow) != Value("i1", "true") or not value:
            return False
        rounds = combined((1, sketch.polynomial(value)), (1, {(loop.header,): 1}))
        atoms = {atom for term in rounds for atom in term}
        if not all(sketch.is_constant_in(loop, atom) for atom in atoms):
            return False
        if sketch.sources(atoms) & PER_THREAD or (not atoms and rounds.get((), 0) <= _UNROLLED):
            return False
    return True


def _steps(sketch: Sketch, loop: cfg.Loop) -> int:
    """The instructions of a round. One that is slow, or that may wait, counts as very many."""
    body = [at for label in loop.blocks for at in sketch.function.blocks[label]]
    slow = any(
        at.opcode in ("atomicrmw", "cmpxchg", "fence", "fdiv", "frem")
        or (at.opcode in ("load", "store") and at.flags)
        or (at.callee and not _is_cheap(at))
        for at in body
    )
    return 10**6 if slow else sum(at.opcode not in ("br", "phi", "sext", "trunc") for at in body)


def _is_cheap(at: Instruction) -> bool:
    if at.assembly:
        return at.assembly[0].startswith("cvt.") and "sideeffect" not in at.callee
    return at.callee.startswith(_CHEAP_CALLS) or is_arithmetic(at.callee)


def _rows(
    sketch: Sketch,
    loop: cfg.Loop,
    accesses: list[tuple[str, Instruction]],
    definitions: dict[str, Instruction],
    facts: Facts,
) -> list[Row]:
    """Those whose loads may come some rounds early, and whose stores as many late."""
    arrays = {argument.data: argument for argument in facts.arguments if argument.is_array}

    def array_of(address: Polynomial) -> str:
        found = [term[0] for term in address if len(term) == 1 and term[0] in arrays]
        return found[0] if len(found) == 1 else ""

    touched: dict[str, list[Polynomial]] = {}
    written = set()
    for at in (at for label in loop.blocks for at in sketch.function.blocks[label]):
        if at.opcode in ("load", "store") and not _is_number(sketch, at.operands[-1]):
            address = sketch.polynomial(at.operands[-1])
            touched.setdefault(array_of(address), []).append(address)
            written |= {array_of(address)} if at.opcode == "store" else set()
    if "" in touched or (
        len(touched) > 1
        and any(arrays[name].condition("disjoint") not in facts.conditions for name in written)
    ):
        return []

    graph = cfg.successors(sketch.function)
    ends = [sketch.dominators(label) for label in loop.blocks if loop.header in graph[label]]
    always = [label for label in reversed(ends[0]) if all(label in end for end in ends)]
    rows: list[Row] = []
    for _, at in sorted((a for a in accesses if a[0] in always), key=lambda a: always.index(a[0])):
        kind = at.type if at.opcode == "load" else at.operands[0].type
        value = sketch.value(at.operands[-1])
        if not value or kind not in (*_ELEMENTS, _COMPLEX) or at.flags:
            continue
        address, size, offset = sketch.polynomial(value), types.layout(kind, {})[0], 0
        if _is_part(made := definitions[at.operands[-1].name]):
            size, offset = 8, 4 * int(made.operands[2].name)
            address = combined((1, address), (-offset, _ONE))
        if same := [row for row in rows if (row.address, row.size) == (address, size)]:
            same[0].accesses.append((at, offset))
        elif array_of(address) in touched and _is_row(sketch, loop, address, size):
            rows.append(Row(address, size, [(at, offset)]))

    def is_whole(row: Row) -> bool:
        """Where the loop writes an array, the row must have all accesses, and write all bytes."""
        name = array_of(row.address)
        values = (sketch.value(at.operands[-1]) for _, at in accesses)
        every = sum(array_of(sketch.polynomial(value)) == name for value in values if value)
        parts = [combined((1, row.address), (offset, _ONE)) for offset in range(0, row.size, 4)]
        stored = {
            offset + byte
            for at, offset in row.accesses
            if at.opcode == "store"
            for byte in range(types.layout(at.operands[0].type, {})[0])
        }
        alone = len(row.accesses) == every and all(each in parts for each in touched[name])
        return name not in written or (alone and len(stored) == row.size)

    return sorted(filter(is_whole, rows), key=lambda row: -row.size)


def _is_number(sketch: Sketch, address: Value) -> bool:
    """Whether it is a variable for one number. Such carry the operands of 16-bit arithmetic."""
    made = sketch.definitions.get(address.name)
    return bool(
        made and made.opcode == "alloca" and made.element in _ELEMENTS and not made.operands
    )


def _is_row(sketch: Sketch, loop: cfg.Loop, address: Polynomial, size: int) -> bool:
    """Whether it moves on by one element in each round, and neighbouring threads lie apart."""
    rest = combined((1, address), (-size, {(loop.header,): 1}))
    return all(sketch.is_constant_in(loop, atom) for term in rest for atom in term) and any(
        (len(term) > 1 or abs(factor) >= 2 * WIDEST) and sketch.sources(term) & ALONG_X
        for term, factor in rest.items()
    )


def _may_divide(number: int, polynomial: Polynomial, parameters: set[str]) -> bool:
    """False if a factor that no launch can change keeps it from being a multiple."""
    return all(f % number == 0 for term, f in polynomial.items() if parameters.isdisjoint(term))
