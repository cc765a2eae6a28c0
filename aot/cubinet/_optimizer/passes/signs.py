"""Settle the tests of a sign that Numba makes for floor division, remainders and slices.

    %negative = icmp slt i64 %x, 0

becomes, if %x is proved not to be negative,

    %negative = bitcast i1 false to i1
"""

from collections.abc import Iterator

from ..._ir.module import Function, Instruction, Module, Value
from ..edits import copy, is_wide
from ..facts import Facts, Key


def questions(module: Module) -> Iterator[Key]:
    tests = module.instructions("icmp")
    return ((function.name, at.operands[0].name) for function, at in tests if _tests_sign(at))


def run(module: Module, facts: Facts) -> Module:
    def settle(function: Function, at: Instruction) -> list[Instruction] | None:
        known = _tests_sign(at) and facts.proofs.not_negative(function, at.operands[0])
        return copy(at.result, Value("i1", "false")) if known else None

    return module.rewritten(settle, "icmp")


def _tests_sign(at: Instruction) -> bool:
    return is_wide(at) and at.flags == ("slt",) and at.operands[1].integer == 0
