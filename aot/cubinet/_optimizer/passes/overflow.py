"""Promise NVVM that a constant step does not overflow, where that is proved.

int64 arithmetic wraps around, so `edge_cases` has withdrawn all of Numba's promises. By this one
NVVM sees that a counter stays positive, and that `x[i + 1]` lies next to `x[i]`.

    %next = add i64 %i, 1

becomes, if %i fits 32 bits, or if neither %i nor %next is negative,

    %next = add nsw i64 %i, 1
"""

from ..._ir.module import Function, Instruction, Module
from ..edits import is_wide
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    proofs = facts.proofs

    def promise(function: Function, at: Instruction) -> list[Instruction] | None:
        value, step = at.operands
        if not is_wide(at) or step.integer is None or not proofs.fits(function, step):
            return None
        falls = (step.integer < 0) == (at.opcode == "add")
        stays_positive = proofs.not_negative(function, value) and (
            falls or proofs.not_negative(function, at.value)
        )
        safe = stays_positive or proofs.fits(function, value)
        return [at._replace(flags=("nsw",))] if safe else None

    return module.rewritten(promise, "add", "sub")
