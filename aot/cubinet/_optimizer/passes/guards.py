"""Settle the guards of `edge_cases`, so that a shift, division or conversion is one instruction.

    %"high:usual" = icmp ult i64 %n, 64

becomes, if it is proved,

    %"high:usual" = bitcast i1 true to i1

The guard of a conversion becomes false if it is not proved, since `cvt` needs none. Where it is,
as for `int(SIZE / 2)`, the plain form stays, which NVVM can fold. An exported device function
keeps the guard, because its caller in C++ may pass a constant.
"""

from collections.abc import Iterator

from ..._ir.module import Function, Instruction, Module, Value
from ..edits import copy
from ..facts import Facts, Key
from .edge_cases import INSIDE, USUAL

_OPCODES = ("icmp", "and")


def questions(module: Module) -> Iterator[Key]:
    tests = module.instructions(*_OPCODES)
    return ((function.name, at.result) for function, at in tests if _is_guard(at, USUAL, INSIDE))


def run(module: Module, facts: Facts) -> Module:
    def settle(function: Function, at: Instruction) -> list[Instruction] | None:
        if _is_guard(at, USUAL, INSIDE) and facts.proofs.not_negative(function, at.value):
            return copy(at.result, Value("i1", "true"))
        needless = _is_guard(at, INSIDE) and not facts.exported
        return copy(at.result, Value("i1", "false")) if needless else None

    return module.rewritten(settle, *_OPCODES)


def _is_guard(at: Instruction, *kinds: str) -> bool:
    return at.result.endswith(tuple(f':{kind}"' for kind in kinds))
