"""Find the atomics that the threads of a warp can make as one."""

from dataclasses import dataclass, field

from ..._ir import cfg
from ..._ir.module import Function, Instruction, Module
from ..._ir.polynomials import Polynomial
from ..arguments import Argument
from ..communication import Reach, reach
from ..edits import HELPERS
from ..facts import Facts
from ..sketch import ALONG_X, MEMORY, PER_THREAD, Sketch, is_atomic

MOST = 16  # in one kernel, since each adds some 70 instructions

_INTEGER_OPERATIONS = ("add", "sub", "and", "or", "xor", "max", "min", "umax", "umin")
_FLOAT_ADDITION = "@llvm.nvvm.atomic.load.add."
# Through these, neighbouring threads can come by one index.
_MERGING = ("udiv", "sdiv", "urem", "srem", "lshr", "ashr", "and", "fptosi", "fptoui")


@dataclass
class Findings:
    chosen: list[Instruction] = field(default_factory=list)
    doubtful: bool = False  # one of them is in a loop, and its addresses may never agree
    # The arrays that they update, unless all threads along x have one address in one of them.
    scattered: list[Argument] = field(default_factory=list)
    obstacle: str = ""  # why atomics whose addresses may agree are left alone


def may_be_in(text: str) -> bool:
    """A test that spares most modules from being parsed."""
    return any(word in text for word in (" atomicrmw ", " cmpxchg ", _FLOAT_ADDITION))


def operation_of(at: Instruction, module: Module) -> str:
    """What an atomic does, such as "add" or "fsub". It is "" unless any order has one result."""
    if at.opcode == "atomicrmw":
        name = at.flags[-1]
        return name if name in _INTEGER_OPERATIONS and at.type in ("i32", "i64") else ""
    if at.callee.startswith(_FLOAT_ADDITION):
        return "fadd"
    callee = module.symbols.get(at.callee)
    if isinstance(callee, Function) and is_atomic(callee):
        sums = [each.opcode for each in callee.instructions if each.opcode in ("fadd", "fsub")]
        return sums[0] if len(sums) == 1 and len(at.operands) == 2 else ""
    return ""


def find(module: Module, facts: Facts, most: int = MOST) -> Findings:
    """In the entry, into which its callees must have been inlined."""
    entry = module.function(facts.entry)
    sites = [at for at in entry.instructions if operation_of(at, module)]
    if not sites:
        return Findings()
    sketch = Sketch(module, facts.entry, (v.name for at in sites for v in at.operands))
    arrays = {argument.data for argument in facts.arguments if argument.is_array}
    found, used = Findings(), False
    # A kernel with atomics on shared memory has already seen to the addresses that often agree.
    gathers = any(_is_shared(sketch, at) for at in sites)
    for at in sites:
        if at.result not in sketch.homes or not _may_agree(sketch, at, arrays):
            continue
        if at.result in sketch.uses:
            used = True
            continue
        in_loop = any(sketch.homes[at.result] in loop.blocks for loop in sketch.loops.values())
        doubtful = in_loop and bool(_sources(sketch, at, 0) & PER_THREAD)
        if not (doubtful and gathers):
            found.chosen.append(at)
            found.doubtful |= doubtful
    if not found.chosen:
        return Findings(obstacle="the kernel uses the values that they return" if used else "")
    if all(_sources(sketch, at, 0) & ALONG_X for at in found.chosen):
        terms = {term for at in found.chosen for term in _address(sketch, at)}
        found.scattered = [a for a in facts.arguments if a.is_array and (a.data,) in terms]
    if _may_wait(module, sketch):
        return Findings(obstacle="its threads may wait for one another")
    return found if len(found.chosen) <= most else Findings(obstacle=f"there are more than {MOST}")


def _is_atomic(at: Instruction) -> bool:
    return at.opcode in ("atomicrmw", "cmpxchg") or "nvvm.atomic." in at.callee


def _sources(sketch: Sketch, at: Instruction, position: int) -> set[str]:
    value = sketch.value(at.operands[position])
    return sketch.sources([value.name] if value else [])


def _address(sketch: Sketch, at: Instruction) -> Polynomial:
    value = sketch.value(at.operands[0])
    return sketch.polynomial(value) if value else {}


def _is_shared(sketch: Sketch, at: Instruction) -> bool:
    return any("addrspace(3)" in atom for term in _address(sketch, at) for atom in term)


def _may_agree(sketch: Sketch, at: Instruction, arrays: set[str]) -> bool:
    """Whether several threads of a warp may well have one address, and ptxas does not see to it."""
    if not (address := _address(sketch, at)) or _is_for_one_thread(sketch, at):
        return False
    same = not _sources(sketch, at, 0) & PER_THREAD
    if not any((name,) in address for name in arrays):
        # Shared memory is quick, but for floats, which it adds by compare-and-swap.
        return same and at.opcode == "call" and _is_shared(sketch, at)
    if same and at.opcode == "atomicrmw" and MEMORY not in _sources(sketch, at, 0):
        return at.type == "i64" and bool(_sources(sketch, at, 1) & PER_THREAD)
    return not any(_spreads(sketch, atom) for term in address for atom in term)


def _spreads(sketch: Sketch, atom: str) -> bool:
    """Whether neighbouring threads are likely to have different values."""
    sources = sketch.sources([atom])
    steps = (sketch.definitions[name] for name in sources if name in sketch.definitions)
    merges = MEMORY in sources or any(at.opcode in _MERGING for at in steps)
    return bool(sources & ALONG_X) and not merges


def _is_for_one_thread(sketch: Sketch, at: Instruction) -> bool:
    """Whether it stands under a test such as `threadIdx.x == 0`, as after a block's own sum."""
    backward = cfg.predecessors(cfg.successors(sketch.function))
    for label in sketch.dominators(sketch.homes[at.result]):
        end = sketch.function.blocks[backward[label][0]][-1] if len(backward[label]) == 1 else None
        test = end and sketch.definitions.get(end.operands[0].name)
        if not end or not test or test.opcode != "icmp" or end.opcode != "br":
            continue
        equal = test.flags[-1] == ("eq" if end.operands[1].name == label else "ne")
        sources = sketch.sources([test.result])
        # All threads come by the end of a loop, whose test also reads the counter.
        counts = any(sketch.definitions[n].opcode == "phi" for n in sources & sketch.homes.keys())
        if equal and sources & ALONG_X and MEMORY not in sources and not counts:
            return True
    return False


def _may_wait(module: Module, sketch: Sketch) -> bool:
    """A lock or a poll has a fence, or a loop that reads what an atomic returns."""
    atomics = {function.name for function in module.functions if is_atomic(function)}
    hidden = {function.name for function in module.functions} - atomics - {*HELPERS}
    in_loops = {label for loop in sketch.loops.values() for label in loop.blocks}
    module = module.copy()
    for name in atomics:
        module.function(name).blocks = {"%start": []}
    return reach(module) == Reach.ANYONE or any(
        at.callee in hidden
        or (at.assembly or ("",))[0].startswith("activemask")
        or (
            label in in_loops
            and at.result in sketch.uses
            and (_is_atomic(at) or at.callee in atomics)
        )
        for label, block in sketch.function.blocks.items()
        for at in block
    )
