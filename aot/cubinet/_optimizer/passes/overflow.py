"""Let int64 arithmetic wrap around, as hashes and random number generators count on.

Numba promises NVVM that it never overflows. Under the JIT, NVVM seldom knows enough to use that.
Once told that two numbers are not negative, it would conclude the same of their product.

    %product = mul nsw i64 %a, %b

becomes

    %product = mul i64 %a, %b
"""

from ..._ir.module import Function, Instruction, Module
from ..edits import is_wide
from ..facts import Facts

# A step below this keeps the promise, by which NVVM sees that a counter stays positive.
_SMALL_STEP = 10**6


def run(module: Module, facts: Facts) -> Module:
    def let_wrap(_: Function, at: Instruction) -> list[Instruction] | None:
        step = at.operands[1].integer
        small = at.opcode != "mul" and step is not None and abs(step) < _SMALL_STEP
        return [at.without({"nsw"})] if is_wide(at) and not small else None

    return module.rewritten(let_wrap, "add", "sub", "mul")
