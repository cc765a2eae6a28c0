"""Replace those of Numba's analyses whose time grows with the square of a function's length.

Each gives the answer that Numba's own gives.
"""

from collections import Counter
from typing import Any

from numba.cuda.core import ir
from numba.cuda.core.analysis import compute_use_defs, must_use_alloca
from numba.cuda.lowering import Lower


def install() -> None:
    Lower._find_singly_assigned_variable = _find_temporaries


def _find_temporaries(lower: Any) -> None:
    """Note the variables that are assigned once, and read in that block alone."""
    blocks = lower.func_ir.blocks
    assignments = Counter(
        statement.target.name
        for block in blocks.values()
        for statement in block.find_insts(ir.assign_types)
    )
    uses, definitions = compute_use_defs(blocks)
    homes = Counter(name for names in definitions.values() for name in names)
    once = {name for name in homes if homes[name] == assignments[name] == 1}
    once.difference_update(must_use_alloca(blocks), *uses.values())
    lower._singly_assigned_vars = set() if lower.func_ir.func_id.is_generator else once
    lower._blk_local_varmap = {}
