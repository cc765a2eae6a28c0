"""Keep an int64 variable in 32 bits if all that is stored in it is proved to fit.

    %i = alloca i64
    store i64 %start, i64* %i
    %now = load i64, i64* %i

becomes, where all arrays are small,

    %i = alloca i32
    %"i:0" = trunc i64 %start to i32
    store i32 %"i:0", i32* %i
    %"now:32" = load i32, i32* %i
    %now = sext i32 %"now:32" to i64
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from ..._ir.cfg import reachable
from ..._ir.module import Function, Instruction, Module, derived
from ..._ir.parser import code
from ..._model.markers import KEEP
from ..edits import marker
from ..facts import Facts, Key, Proofs

_PASS_ON = ("add", "sub", "mul", "insertvalue", "extractvalue")


def questions(module: Module) -> Iterator[Key]:
    for function in module.functions:
        accesses = itertools.chain(*_variables(function).values())
        yield from ((function.name, at.operands[0].name) for at in accesses if at.opcode == "store")


def run(module: Module, facts: Facts) -> Module:
    if not facts.small:
        return module
    fitting = {
        (function.name, name)
        for function in module.functions
        for name, accesses in _variables(function).items()
        if _fits(function, accesses, facts.proofs)
    }
    numbers = itertools.count()

    def narrow(function: Function, at: Instruction) -> list[Instruction] | None:
        variable = at.result if at.opcode == "alloca" else at.operands[-1].name
        if (function.name, variable) not in fitting:
            return None
        if at.opcode == "alloca":
            return code(f"{variable} = alloca i32")
        if at.opcode == "load":
            low = derived(at.result, "32")
            return code(
                f"{low} = load i32, i32* {variable}", f"{at.result} = sext i32 {low} to i64"
            )
        low = derived(variable, str(next(numbers)))
        return code(f"{low} = trunc {at.operands[0]} to i32", f"store i32 {low}, i32* {variable}")

    return module.rewritten(narrow, "alloca", "load", "store")


def wide_counts(module: Module, proofs: Proofs) -> frozenset[Key]:
    """All that is computed from the 64-bit counter of a `while` loop.

    These must stay wide: cut down in each iteration, the counter would be hidden from NVVM.
    """
    found: set[Key] = set()
    for function in module.functions:
        users: dict[str, list[str]] = defaultdict(list)
        variables = _variables(function)
        for name, accesses in variables.items():
            for at in accesses:
                users[at.operands[0].name].append(at.result or name)
        for at in function.instructions:
            if (
                at.opcode in _PASS_ON or marker(at) in ("wrap", "offset")
            ) and KEEP not in at.result:
                for operand in at.locals:
                    users[operand].append(at.result)
        wide = (name for name in variables if not _fits(function, variables[name], proofs))
        counters = [name for name in wide if name in reachable(users, users[name])]
        found.update((function.name, name) for name in reachable(users, counters))
    return frozenset(found)


def _variables(function: Function) -> dict[str, list[Instruction]]:
    """The int64 variables that are only ever loaded and stored, each with those accesses."""
    uses = function.uses()
    return {
        at.result: uses.get(at.result, [])
        for at in function.instructions
        if at.opcode == "alloca" and at.element == "i64" and not at.operands
        if all(_is_plain_access(use, at.result) for use in uses.get(at.result, []))
    }


def _is_plain_access(at: Instruction, variable: str) -> bool:
    stores_into = at.opcode == "store" and at.operands[0].name != variable
    return (at.opcode == "load" or stores_into) and not at.flags


def _fits(function: Function, accesses: list[Instruction], proofs: Proofs) -> bool:
    return all(proofs.fits(function, at.operands[0]) for at in accesses if at.opcode == "store")
