"""Keep known values from changing which products are fused with a sum, and so a result's bits.

A GPU's compiler fuses `a * b + c` into one rounding where the sum reads the product itself.
Unrolling and constants would part some pairs and bring others together. So, before they go in,

    %product = fmul float %a, %b
    %sum = fadd float %c, %product

becomes, with the factors handed over in variables,

    %sum = call float @llvm.fmuladd.f32(float %a, float %b, float %c)

and a product that is only handed to the next round of a loop of known length is never fused.
Where a sum has two products, the choice stays with the compiler. So the sizes that could sway it
must stay unknown, and `fragile_sizes` finds them.
"""

from ..._ir import cfg, editing
from ..._ir.module import Function, Instruction, Module, Value, derived
from ..._ir.parser import code, parse
from ..._model.manifest import Condition
from .. import fusing
from ..facts import Facts
from ..sketch import Sketch, flattened

_FUSED = {"float": "@llvm.fmuladd.f32", "double": "@llvm.fmuladd.f64"}
_APART = {"float": "@__nv_fmul_rn", "double": "@__nv_dmul_rn"}


def run(module: Module, facts: Facts) -> Module:
    if not facts.constants or not any(_is_exact(at) for _, at in module.instructions("fmul")):
        return module
    module = flattened(module, facts.entry)
    fused, apart = _pairs(module, facts)
    held = {product.result: product for product, _ in fused.values()}

    def pin(function: Function, at: Instruction) -> list[Instruction] | None:
        if function.name != facts.entry:
            return None
        if at.result in apart:
            return [at._replace(opcode="call", callee=_APART[at.type])]
        if at.result in held:
            slots = zip(at.operands, _slots(at), strict=True)
            return [at, *code(*(f"store {value}, {at.type}* {slot}" for value, slot in slots))]
        return _fused(at, *fused[at.result]) if at.result in fused else None

    module = module.rewritten(pin, "fmul", *fusing.SUMS)
    slots = (f"{slot} = alloca {at.type}" for at in held.values() for slot in _slots(at))
    module.function(facts.entry).entry[:0] = code(*slots)
    called = {at.callee for _, at in module.instructions("call")}
    for names, count in ((_FUSED, 3), (_APART, 2)):
        for kind in (kind for kind in names if names[kind] in called):
            module.include(parse(f"declare {kind} {names[kind]}({', '.join([kind] * count)})"))
    return module


def fragile_sizes(general: Module, facts: Facts) -> list[Condition]:
    """Those that bound a loop with a sum of two products, or that such a product is made of."""
    if not fusing.has_products(general):
        return []
    sketch = Sketch(flattened(general, facts.entry), facts.entry, ())
    roots: list[str] = []
    for doubt in fusing.doubts(sketch.function):
        around = [loop for loop in sketch.loops.values() if doubt.block in loop.blocks]
        if doubt.kind == "rival":
            roots.append(doubt.product.result)
        elif doubt.product.result in doubt.sum.locals:
            continue  # `run` ties the two
        else:  # an `x ** 2` that can leave its loop is fused only if that loop is unrolled
            around = [loop for loop in around if _can_leave(sketch, loop, doubt.product)]
        roots += (test for loop in around for test in _tests(sketch, loop))
    names = _computed_from(sketch, roots)
    for array in (argument for argument in facts.arguments if argument.is_array):
        if any(count.name in names for count in array.parts("count")):
            names.update(extent.name for extent in array.parts("extent"))
    return facts.sizes_among(names)


def _can_leave(sketch: Sketch, loop: cfg.Loop, at: Instruction) -> bool:
    """Whether it is in the loop, and depends on nothing that one round hands to the next."""
    operands = {name: each.locals for name, each in sketch.definitions.items()}
    carried = (each.result for each in sketch.function.blocks[loop.header] if each.opcode == "phi")
    inside = sketch.homes[at.result] in loop.blocks
    return inside and cfg.reachable(operands, [at.result]).isdisjoint(carried)


def _tests(sketch: Sketch, loop: cfg.Loop) -> list[str]:
    """The conditions on which it ends."""
    blocks = (sketch.function.blocks[label] for label in loop.blocks)
    return [b[-1].operands[0].name for b in blocks if not loop.blocks >= {*editing.targets(b)}]


def _computed_from(sketch: Sketch, names: list[str]) -> set[str]:
    """What these are made of, up to the loads."""
    operands = {name: at.locals for name, at in sketch.definitions.items() if at.opcode != "load"}
    return cfg.reachable(operands, names)


def _is_exact(at: Instruction) -> bool:
    return at.type in _FUSED and not at.flags  # with fastmath, no bits are promised


def _pairs(module: Module, facts: Facts) -> tuple[dict[str, tuple[Instruction, int]], set[str]]:
    """Each sum that is fused, with its product and that one's side; and products that never are."""
    exact = [at for at in module.function(facts.entry).instructions if _is_exact(at)]
    sums = [at for at in exact if at.opcode in fusing.SUMS]
    products = [at for at in exact if at.opcode == "fmul"]
    watched = [at.value for at in products] + [value for at in sums for value in at.operands]
    sketch = Sketch(module, facts.entry, (value.name for value in watched))

    def product_of(value: Value) -> str:
        own = sketch.value(value)
        made = sketch.definitions.get(own.name) if own else None
        return made.result if made and made.opcode == "fmul" else ""

    originals = {at.result: at for at in products if product_of(at.value) == at.result}
    # The other loops are unrolled without known values too, as that of `x ** 2` is.
    known = {parameter.name for parameter in facts.constants}
    unrolled = {
        header
        for header, loop in sketch.loops.items()
        if known & _computed_from(sketch, _tests(sketch, loop))
    }
    apart = {
        name
        for name in originals
        if any(
            user.opcode == "phi" and sketch.homes[user.result] in unrolled
            for user in sketch.uses.get(name, ())
        )
        if not any(user.opcode in fusing.SUMS for user in sketch.uses[name])
    }
    fused = {}
    for at in sums:
        left, right = map(product_of, at.operands)
        name = left or right
        if (left and right) or name not in originals:
            continue
        if [user.result for user in sketch.uses.get(name, ())] == [at.result]:
            fused[at.result] = originals[name], 0 if left else 1
    return fused, apart


def _slots(product: Instruction) -> list[str]:
    return [derived(product.result, f"factor{number}") for number in range(2)]


def _fused(at: Instruction, product: Instruction, side: int) -> list[Instruction]:
    kind, negated = at.type, derived(at.result, "negated")
    terms = [derived(at.result, "a"), derived(at.result, "b"), at.operands[1 - side].name]
    slots = zip(terms, _slots(product), strict=False)
    lines = [f"{term} = load {kind}, {kind}* {slot}" for term, slot in slots]
    if at.opcode == "fsub":
        position = 0 if side else 2
        lines.append(f"{negated} = fsub {kind} -0.0, {terms[position]}")
        terms[position] = negated
    arguments = ", ".join(f"{kind} {term}" for term in terms)
    return code(*lines, f"{at.result} = call {kind} {_FUSED[kind]}({arguments})")
