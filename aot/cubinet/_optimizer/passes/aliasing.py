"""Tell NVVM that arrays do not overlap, as `__restrict__` does, so far as that is safe.

`noalias` also says that no other thread changes an array, and NVVM will then keep an element in a
register across a barrier. So the more a kernel communicates, the fewer arrays are marked.
"""

import enum
import re

from ..._model.manifest import Condition
from ..arguments import Argument
from ..code import GLOBAL, Code, Edits, unquoted


class Reach(enum.IntEnum):
    """Whose stores a thread may be waiting to see."""

    NOBODY = 0
    THIS_LAUNCH = 1  # barriers, warp operations, atomics: arrays that it only reads stay constant
    ANYONE = 2  # fences, sleeps, foreign code: it may be polling the host or another kernel


_SILENT = re.compile(
    r"llvm\.(?!nvvm\.).*|llvm\.nvvm\.read\.ptx\.sreg\..*|__nv_.*|vprintf|cubinet:.*"
)
_IN_LAUNCH = re.compile(
    r"llvm\.nvvm\.(bar|barrier0|shfl|vote|match|atomic|membar\.cta)\b.*|___numba_atomic_.*"
)
_SILENT_ASSEMBLY = re.compile(r'"mov\.u32 \$0, %(dynamic_smem_size|lanemask_lt);"')
_IN_LAUNCH_ASSEMBLY = '"activemask.b32 $0;"'
# PTX that is not declared to have side effects may still have an address, or wait for others.
_LOUD_ASSEMBLY = re.compile(
    r"sideeffect|[*\[]|~\{memory|(bar|barrier|fence|shfl|vote|match|redux|nanosleep|call)\b"
)


def reach(code: Code) -> Reach:
    defined = {function.name for function in code.functions}
    found = Reach.NOBODY
    if any(code.matching(r"(atomicrmw|cmpxchg) .*")):
        found = Reach.THIS_LAUNCH
    for at, _ in code.matching(r"(tail )?call .*"):
        if assembly := re.match(r'[^"]* asm (.*)', at.text):
            if _IN_LAUNCH_ASSEMBLY in assembly[1]:
                found = Reach.THIS_LAUNCH
            elif _LOUD_ASSEMBLY.search(assembly[1]) and not _SILENT_ASSEMBLY.search(assembly[1]):
                return Reach.ANYONE
            continue
        callee = re.search(rf"({GLOBAL})\(", at.text)
        name = unquoted(callee[1]) if callee else ""
        if _IN_LAUNCH.fullmatch(name):
            found = Reach.THIS_LAUNCH
        elif name not in defined and not _SILENT.fullmatch(name):
            return Reach.ANYONE
    if any(code.matching(r"fence .*|(load|store) (atomic|volatile) .*")):
        return Reach.ANYONE
    return found


def separate(code: Code, arguments: list[Argument], edits: Edits) -> list[Condition]:
    """Mark what can be marked. Returns the conditions that it needs: none if it did nothing."""
    arrays = [argument for argument in arguments if argument.type["kind"] == "array"]
    written = [argument for argument in arguments if argument.type.get("written")]
    if len(arrays) < 2 or not written or any(each not in arrays for each in written):
        return []
    marked = {
        Reach.NOBODY: arrays,
        Reach.THIS_LAUNCH: [array for array in arrays if array not in written],
        Reach.ANYONE: [],
    }[reach(code)]
    for array in marked:
        edits.replace_parameter(code.entry, array.data, f"noalias {array.data}")
    return [array.condition("disjoint") for array in written] if marked else []
