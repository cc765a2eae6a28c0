"""Copy blocks, split them, and inline calls."""

from collections.abc import Mapping

from . import cfg
from .module import Function, Instruction, Module, Node, Value, derived
from .parser import code

Blocks = dict[str, list[Instruction]]


def clone(blocks: Blocks, suffix: str, given: Mapping[str, str] = {}) -> Blocks:
    """A copy in which each block and each value that `blocks` define has `suffix` in its name.

    `given` replaces values and blocks from outside them.
    """
    own = [*blocks, *(at.result for block in blocks.values() for at in block if at.result)]
    new = {**given, **{name: derived(name, suffix) for name in own}}
    return {new[label]: [at.renamed(new) for at in block] for label, block in blocks.items()}


def split(function: Function, label: str, position: int, new_label: str) -> None:
    """Move a block's instructions from `position` on to a new block, which comes next.

    The caller gives the old block its new end.
    """
    blocks: Blocks = {}
    moved = function.blocks[label][position:]
    for name, block in function.blocks.items():
        blocks |= {name: block[:position], new_label: moved} if name == label else {name: block}
    for successor in {each.name for each in moved[-1].operands if each.type == "label"}:
        blocks[successor] = [
            at.renamed({label: new_label}) if at.opcode == "phi" else at for at in blocks[successor]
        ]
    function.blocks = blocks


def inline(module: Module, name: str) -> Module:
    """A copy in which the function `name` has the bodies of its callees.

    Calls stay if they go through a cast, or to a recursive, variadic or `noinline` function.
    """
    module = module.copy()
    function = module.function(name)
    calls = {each.name: each.symbols for each in module.functions}
    bodies = {
        each.name
        for each in module.functions
        if each.name not in cfg.reachable(calls, calls[each.name])
        if "noinline" not in each.attributes and not each.type.endswith("...)")
    }
    pending = list(reversed(function.blocks))
    while pending:
        label = pending.pop()
        for position, call in enumerate(function.blocks[label]):
            if call.callee in bodies:
                pending += reversed(_inline_call(module, function, label, position))
                break
    return module


def _inline_call(module: Module, function: Function, label: str, position: int) -> list[str]:
    """Returns the labels of the new blocks."""
    call = function.blocks[label][position]
    callee, suffix = module.function(call.callee), f"inlined{len(function.blocks)}"
    given = {p.name: a.name for p, a in zip(callee.parameters, call.operands, strict=True)}
    body, after = clone(callee.blocks, suffix, given), f'%":after:{suffix}"'
    _place_inside(module, body, dict(call.metadata).get("!dbg"))

    returned: list[Value] = []
    for name, block in body.items():
        if block[-1].opcode == "ret":
            returned += [*block[-1].operands, Value("label", name)]
            block[-1:] = code(f"br label {after}")
    split(function, label, position + 1, after)
    start = next(iter(body))
    function.blocks[label][-1:] = code(f"br label {start}")
    if call.result:
        phi = Instruction(call.result, "phi", call.type, tuple(returned))
        undefined = code(f"{call.result} = select i1 true, {call.type} undef, {call.type} undef")
        function.blocks[after][:0] = [phi] if returned else undefined
    # Outside the entry block, LLVM would not keep a variable in a register.
    function.entry[:0] = filter(is_fixed_variable, body[start])
    body[start] = [at for at in body[start] if not is_fixed_variable(at)]
    rest = list(function.blocks.items())
    at = list(function.blocks).index(after)
    function.blocks = dict([*rest[:at], *body.items(), *rest[at:]])
    return [*body, after]


def is_fixed_variable(at: Instruction) -> bool:
    return at.opcode == "alloca" and not at.locals


def _place_inside(module: Module, body: Blocks, site: str | None) -> None:
    """Make the source lines of `body` say that they were inlined at the location `site`."""
    moved: dict[str, str] = {}
    first = module.free_node

    def inside(old: str | None) -> str:
        """A location that was itself inlined keeps that chain, with `site` at its end."""
        if old is None:
            return str(site)
        if old not in moved:
            moved[old] = f"!{first + len(moved)}"
            items = dict(module.nodes[old].items)
            items["inlinedAt"] = inside(items.get("inlinedAt"))
            module.nodes[moved[old]] = Node("!DILocation", tuple(items.items()))
        return moved[old]

    def relocated(at: Instruction) -> Instruction:
        others = dict(at.metadata)
        old = others.pop("!dbg", None)
        return at._replace(
            metadata=tuple((others | ({"!dbg": inside(old)} if site else {})).items())
        )

    for block in body.values():
        block[:] = (relocated(at) for at in block if not at.callee.startswith("@llvm.dbg."))
