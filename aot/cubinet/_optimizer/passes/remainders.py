"""`%` by a variable: no branches, a result that is known not to be negative, and often no division.

Numba divides as C does, and then branches to round the quotient down. Before the proofs, `prepare`
computes both results without that branch, and hands the remainder to a marker of its own.

    %rest = call i64 @"cubinet:remainder"(i64 %a, i64 %n, i64 %computed)

becomes, for a periodic index such as `(i + 1) % n`, where `-n <= a < 2 * n` is proved, the 32-bit
form of

    %rest = a + n if a < 0 else a - n if a >= n else a

and otherwise %computed.
"""

from collections.abc import Iterator

from ..._ir.cloning import Blocks
from ..._ir.module import Function, Instruction, Module, Value, derived
from ..._ir.parser import code, parse
from ..edits import compute, copy, is_wide, marker, with_helpers
from ..facts import Facts, Key
from .edge_cases import USUAL

_MARKER = '@"cubinet:remainder"'
MEANINGS = f"""
define i64 {_MARKER}(i64 %a, i64 %n, i64 %computed) {{
first:
  %positive = icmp sgt i64 %computed, 0
  %least = select i1 %positive, i64 %computed, i64 0
  %usual = icmp sgt i64 %n, -1
  %rest = select i1 %usual, i64 %least, i64 %computed
  ret i64 %rest
}}
"""

# What the front end emits, from the division to the end of each arm. Capitals stand for any name.
_DIVISION = code(
    "%Q = sdiv i64 %A, %N",
    "%R = srem i64 %A, %N",
    "%X = xor i64 %N, %R",
    "%S = icmp slt i64 %X, 0",
    "%Z = icmp ne i64 %R, 0",
    "%C = and i1 %Z, %S",
    "br i1 %C, label %FIX, label %KEEP",
)
_FIX = code(
    "%L = sub i64 %Q, 1",
    "store i64 %L, i64* %QUOTIENT",
    "%M = add i64 %R, %N",
    "store i64 %M, i64* %REST",
    "br label %END",
)
_KEEP = code("store i64 %Q, i64* %QUOTIENT", "store i64 %R, i64* %REST", "br label %END")

_CLAIMS = ("above", "below")
_OVER = ["{t} = icmp sge {T} {0}, {1}", "{u} = select i1 {t}, {T} {1}, {T} 0"]
_WRAP_DOWN = [*_OVER, "{int} = sub nsw {T} {0}, {u}"]
_WRAP_BOTH = [
    *_OVER,
    "{v} = icmp slt {T} {0}, 0",
    "{w} = sub nsw {T} 0, {1}",
    "{x} = select i1 {v}, {T} {w}, {T} {u}",
    "{int} = sub nsw {T} {0}, {x}",
]


def prepare(module: Module, facts: Facts) -> Module:
    module, divisors = module.copy(), set()
    for function in module.functions:
        for block in function.blocks.values():
            if names := _matched(block, function.blocks):
                block[-len(_DIVISION) :] = _branchless(names, block[-1])
                divisors.add((function.name, names["%N"]))

    def guard(function: Function, at: Instruction) -> list[Instruction] | None:
        """Numba's test for a division by zero, in a form that `guards` can settle."""
        divisor, zero = at.operands
        if at.flags != ("eq",) or zero.name != "0" or (function.name, divisor.name) not in divisors:
            return None
        usual = derived(at.result, USUAL)
        return code(f"{usual} = icmp ne {divisor}, 0", f"{at.result} = xor i1 {usual}, true")

    if divisors:
        module.include(parse(f"declare i64 {_MARKER}(i64, i64, i64)"))
    return module.rewritten(guard, "icmp")


def questions(module: Module) -> Iterator[Key]:
    for function, at in module.instructions("call"):
        if marker(at) == "remainder":
            claims = (derived(at.result, claim) for claim in _CLAIMS)
            yield from ((function.name, name) for name in (*claims, *at.locals))


def run(module: Module, facts: Facts) -> Module:
    proofs = facts.proofs

    def expand(function: Function, at: Instruction) -> list[Instruction] | None:
        if marker(at) != "remainder":
            return None
        claims = (Value("i1", derived(at.result, claim)) for claim in _CLAIMS)
        given = at.operands[:2]
        if all(proofs.not_negative(function, claim) for claim in claims) and all(
            proofs.fits(function, value) for value in given
        ):
            steps = _WRAP_DOWN if proofs.not_negative(function, given[0]) else _WRAP_BOTH
            return compute(at, steps, given, narrow=True)
        return copy(at.result, at.operands[2])

    return with_helpers(module.rewritten(expand, "call"))


def _matched(block: list[Instruction], blocks: Blocks) -> dict[str, str] | None:
    """The names in a block that ends in a division by a variable."""
    names: dict[str, str] = {}

    def fits(given: list[Instruction], pattern: list[Instruction]) -> bool:
        if [(at.opcode, len(at.operands)) for at in given] != [
            (at.opcode, len(at.operands)) for at in pattern
        ]:
            return False
        for at, model in zip(given, pattern, strict=True):
            for own, general in zip(
                (at.value, *at.operands), (model.value, *model.operands), strict=True
            ):
                if general.is_local:
                    names.setdefault(general.name, own.name)
            if model.renamed(names) != at._replace(metadata=(), align=0):
                return False
        return True

    found = (
        fits(block[-len(_DIVISION) :], _DIVISION)
        and fits(blocks[names["%FIX"]], _FIX)
        and fits(blocks[names["%KEEP"]], _KEEP)
    )
    return names if found and names["%N"][0] == "%" and is_wide(block[-len(_DIVISION)]) else None


def _branchless(names: dict[str, str], end: Instruction) -> list[Instruction]:
    """The arm that fixed the results stays, and is never taken."""
    rest = names["%R"]
    own = ("q", "r", "one", "extra", "computed", "sum", "less", *_CLAIMS)
    names = names | {f"%{name}": derived(rest, name) for name in own}
    raw = [at.renamed({"%Q": "%q", "%R": "%r"}) for at in _DIVISION[:-1]]
    lines = code(
        "%one = zext i1 %C to i64",
        "%Q = sub i64 %q, %one",
        "%extra = select i1 %C, i64 %N, i64 0",
        "%computed = add i64 %r, %extra",
        "%sum = add i64 %A, %N",
        "%above = icmp sge i64 %sum, 0",
        "%less = sub i64 %A, %N",
        "%below = icmp slt i64 %less, %N",
        f"%R = call i64 {_MARKER}(i64 %A, i64 %N, i64 %computed)",
        "br i1 false, label %FIX, label %KEEP",
    )
    place = tuple(pair for pair in end.metadata if pair[0] == "!dbg")
    return [at.renamed(names)._replace(metadata=place) for at in raw + lines]
