"""Keep in a register an element that a loop updates.

    for k in range(n):                     total = out[i, j]
        out[i, j] += x[k]         -->      for k in range(n):
                                               total += x[k]
                                           out[i, j] = total

NVVM does this for one thread. For joined threads it cannot, since it does not know that their
elements differ.
"""

from ..._ir import cfg, cloning, editing, folding, loop_forms
from ..._ir.module import Instruction, Value
from ..._ir.parser import code
from .body import Access, Body


def promote_one(body: Body) -> bool:
    """Rewrite the innermost loop that has such elements, if any. It then needs tidying."""
    for loop in body.loops:
        inside = [access for access in body.accesses if access.block in loop.blocks]
        groups = []
        for store in {each.pointer: each for each in fixed_stores(body, loop)}.values():
            group = [each for each in inside if body.may_alias(each, store)]
            if all(each.pointer == store.pointer and each.kind != "atomic" for each in group):
                first = _first_load(body, loop, group)
                groups += [(group, first)] if first is not None else []
        for group, first in groups:
            _promote(body, loop, group, first)
        if groups:
            return True
    return False


def fixed_stores(body: Body, loop: cfg.Loop) -> list[Access]:
    """The stores in a loop whose address is computed before it."""
    made = {at.result for label in loop.blocks for at in body.function.blocks[label]}
    stores = (each for each in body.accesses if each.kind == "store" and each.block in loop.blocks)
    return [each for each in stores if each.pointer.name not in made]


def _first_load(body: Body, loop: cfg.Loop, group: list[Access]) -> str | None:
    """When the element may be loaded before the loop: "always", "if entered" or "needless".

    None says that it may not, since the loop might never touch it, and then it need not exist.
    """
    if all(each.kind == "store" for each in group):
        return "needless"
    nearest, graph = cfg.dominators(body.function), cfg.successors(body.function)
    if any(
        each.pointer == group[0].pointer and cfg.dominates(nearest, each.block, loop.header)
        for each in body.accesses
    ):
        return "always"
    header, inner = body.function.blocks[loop.header], loop.blocks - {loop.header}
    ends = [label for label in inner if not inner.issuperset(graph[label])]
    if not any(all(cfg.dominates(nearest, each.block, end) for end in ends) for each in group):
        return None
    if all(label in loop.blocks for label in graph[loop.header]):
        return "always"
    repeatable = all(at.opcode in folding.CHEAP or at.opcode == "phi" for at in header[:-1])
    return "if entered" if repeatable else None


def _promote(body: Body, loop: cfg.Loop, group: list[Access], first: str) -> None:
    function, fresh = body.function, editing.namer(body.function)
    pointer, kind, align = group[0].pointer, group[0].type, min(each.at.align for each in group)
    held, changed = fresh(), fresh()
    function.entry[:0] = editing.variable(held, kind), editing.variable(changed, "i1")

    before = loop_forms.entrance(function, loop)
    loaded = Instruction(fresh(), "load", kind, (pointer,), align=align)
    loading = [loaded, editing.store(loaded.value, held)]
    function.blocks[before][-1:-1] = code(f"store i1 false, i1* {changed}")
    if first == "always":
        function.blocks[before][-1:-1] = loading
    elif first == "if entered":
        # A copy of the header's test, on the values with which the loop starts.
        header = function.blocks[loop.header]
        count = editing.phi_count(header)
        starts = {at.result: editing.incoming(at)[before] for at in header[:count]}
        way_in, load = editing.gather(function, [before], loop.header, fresh), fresh()
        starts |= {
            each: load if each in loop.blocks else way_in for each in editing.targets(header)
        }
        (copy,) = cloning.clone({before: header[count:]}, held.strip('%"'), starts).values()
        function.blocks[before][-1:] = copy
        function.blocks[load] = [*loading, editing.jump(way_in)]
        editing.change_source(function.blocks[way_in], before, [before, load])

    def in_register(at: Instruction) -> list[Instruction]:
        if at.opcode not in ("load", "store") or at.operands[-1] != pointer:
            return [at]
        if at.opcode == "load":
            return [editing.load(at.result, kind, held)]
        return [editing.store(at.operands[0], held), *code(f"store i1 true, i1* {changed}")]

    for label in [label for label in function.blocks if label in loop.blocks]:
        block = function.blocks[label]
        block[:] = [new for at in block for new in in_register(at)]
        for target in (each for each in editing.targets(block) if each not in loop.blocks):
            after = editing.gather(function, [label], target, fresh)
            edge = editing.gather(function, [label], after, fresh)
            test, save, value = fresh(), fresh(), Value(kind, fresh())
            ending = editing.load(test, "i1", changed), editing.branch(test, save, after)
            function.blocks[edge][-1:] = ending
            function.blocks[save] = [
                editing.load(value.name, kind, held),
                Instruction("", "store", "void", (value, pointer), align=align),
                editing.jump(after),
            ]
            editing.change_source(function.blocks[after], edge, [edge, save])
