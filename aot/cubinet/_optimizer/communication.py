"""How far a kernel's threads communicate, and whether it uses memory beyond its arrays."""

import enum
import re

from .._ir import types
from .._ir.module import Instruction, Module
from .edits import marker


class Reach(enum.IntEnum):
    """Whose stores a thread may be waiting to see."""

    NOBODY = 0
    THIS_LAUNCH = 1  # barriers, warp operations, atomics: arrays that it only reads stay constant
    ANYONE = 2  # fences, sleeps, foreign code: it may be polling the host or another kernel


_IN_LAUNCH = tuple(
    f"@llvm.nvvm.{name}."
    for name in ("bar", "barrier0", "shfl", "vote", "match", "atomic", "membar.cta")
)
_SILENT_PTX = ("mov.u32 $0, %dynamic_smem_size;", "mov.u32 $0, %lanemask_lt;")
# PTX that is not declared to have side effects may still have an address, or wait for others.
_LOUD_PTX = re.compile(
    r"[*\[]|~\{memory|(bar|barrier|fence|shfl|vote|match|redux|nanosleep|call)\b"
)


# The front end's C++ for + - * and comparisons of 16-bit floats, and their conversions. Each takes
# the addresses of variables that hold its operands and its result.
_ARITHMETIC = re.compile(
    r"@_Z(pl|mi|ml|ng|eq|ne|lt|le|gt|ge|L?\d+__(h(add|sub|mul|fma|neg|abs|min|max)(?![a-z])"
    r"|(half|bfloat16)2float|(float|double)2(half|bfloat16)))\w*_nbst"
)


def is_arithmetic(callee: str) -> bool:
    return bool(_ARITHMETIC.fullmatch(callee))


def reach(module: Module) -> Reach:
    defined = {function.name for function in module.functions}
    return max((reach_of(at, defined) for _, at in module.instructions()), default=Reach.NOBODY)


def makes_addresses(module: Module) -> bool:
    """Whether it may come by an address that is in none of its arguments."""
    return any(
        at.opcode == "inttoptr"
        or at.callee.startswith("@NRT_")
        or (at.assembly and types.is_pointer(at.type))
        for _, at in module.instructions("inttoptr", "call")
    )


def reach_of(at: Instruction, defined: set[str]) -> Reach:
    if at.opcode in ("atomicrmw", "cmpxchg"):
        return Reach.THIS_LAUNCH
    if at.opcode != "call":
        ordered = at.opcode == "fence" or "atomic" in at.flags or "volatile" in at.flags
        return Reach.ANYONE if ordered else Reach.NOBODY
    if assembly := at.assembly:
        if assembly[0] == "activemask.b32 $0;":
            return Reach.THIS_LAUNCH
        loud = at.callee.startswith("asm sideeffect") or bool(_LOUD_PTX.search(" ".join(assembly)))
        loud = loud or any(types.is_pointer(operand.type) for operand in at.operands)
        return Reach.ANYONE if loud and assembly[0] not in _SILENT_PTX else Reach.NOBODY
    if f"{at.callee}.".startswith(_IN_LAUNCH) or at.callee.startswith("@___numba_atomic_"):
        return Reach.THIS_LAUNCH
    if at.callee.startswith("@llvm.nvvm."):
        return Reach.NOBODY if at.callee.startswith("@llvm.nvvm.read.ptx.sreg.") else Reach.ANYONE
    known = at.callee in defined or at.callee == "@vprintf" or bool(marker(at))
    known = known or is_arithmetic(at.callee)
    return Reach.NOBODY if known or at.callee.startswith(("@llvm.", "@__nv_")) else Reach.ANYONE
