"""Choose what the fast variant assumes, and judge whether it would pay."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .._ir import cfg
from .._ir.module import Instruction, Module
from .._model.manifest import Condition
from . import communication, passes
from .arguments import Argument
from .edits import wide_instructions
from .facts import Facts, Proofs
from .passes import aliasing
from .passes.narrowing import DIVISIONS

_WIDEST_ACCESS = 16


Prove = Callable[[Facts], Facts]


def fast_facts(
    module: Module, general: Facts, prove: Prove, fixed: Sequence[Condition] = ()
) -> Facts | None:
    """The facts of a variant with conditions. The types must say which arguments are written.

    `fixed` are `equals` conditions that hold in every launch.
    """
    if not _sees_all_memory(module, general):
        return None
    arrays = [argument for argument in general.arguments if argument.is_array]
    loops = any(map(cfg.loops, module.functions))
    strided = any(array.type["ndim"] > 1 or array.type["layout"] == "A" for array in arrays)
    aligned = _helpful_alignments(arrays, general.proofs.remainder)
    if not (loops or strided or aligned or any(wide_instructions(module, *DIVISIONS))):
        return None

    fast = special_facts(module, general, prove, fixed)
    proves_more = _score(module, fast.proofs) > _score(module, general.proofs)
    disjoint = aliasing.separable(module, general.arguments)
    return fast if strided or aligned or (loops and (disjoint or fixed)) or proves_more else None


def why_only_general(module: Module, general: Facts) -> str:
    """A sentence, for when `fast_facts` has given none."""
    if _sees_all_memory(module, general):
        return "It has no `fast` variant, because the general one is as simple as that would be."
    return (
        "It has no `fast` variant, because not all the memory that it uses is in array arguments."
    )


def special_facts(
    module: Module, general: Facts, prove: Prove, known: Sequence[Condition]
) -> Facts:
    """The facts of a variant for some `equals` conditions, with all others that can help it."""
    conditions = list(known)  # first, since they are the likeliest to fail
    if not _sees_all_memory(module, general):
        return prove(replace(general, conditions=conditions))
    arrays = [argument for argument in general.arguments if argument.is_array]
    given = [condition["place"] for condition in known]
    sizes = [argument for argument in _sizes(module, general) if argument.place not in given]
    conditions += (argument.condition("small") for argument in arrays + sizes)
    conditions.append({"kind": "small_grid"})
    conditions += (
        a.condition("contiguous") for a in arrays if a.type["layout"] == "A" and a.type["ndim"]
    )
    aligned = _helpful_alignments(arrays, general.proofs.remainder)
    conditions += aligned
    asked = [condition["place"] for condition in aligned]
    conditions += _row_alignments([a for a in arrays if a.place not in asked], known)
    if aliasing.separable(module, general.arguments):
        conditions += (array.condition("disjoint") for array in arrays if array.type["written"])
    return prove(replace(general, conditions=conditions))


def _sees_all_memory(module: Module, general: Facts) -> bool:
    """The launcher can check the size and place of no memory but the arrays'."""
    kinds = {argument.type["kind"] for argument in general.arguments}
    return "array" in kinds and "pointer" not in kinds and not communication.makes_addresses(module)


def _sizes(module: Module, facts: Facts) -> list[Argument]:
    """The integers that an index or a loop depends on. A seed is free to be large."""
    proofs = facts.proofs
    doubts = [
        name for key in passes.decisive_questions(module) for name in proofs.doubts.get(key, ())
    ]
    made_from = {
        at.result: at.locals
        for _, at in proofs.remainder.instructions()
        if at.opcode not in ("load", "atomicrmw", "cmpxchg")
    }
    sources = cfg.reachable(made_from, doubts)
    return [
        argument
        for argument in facts.arguments
        if argument.type["kind"] in ("int", "uint") and argument.type["size"] >= 4
        if argument.parts("value")[0].name in sources
    ]


def _helpful_alignments(arrays: list[Argument], optimised: Module) -> list[Condition]:
    """The condition sends `x[1:]` to the general variant, so it is asked only where it can help."""
    even = {at.result for _, at in optimised.instructions("shl", "mul") if _is_even(at)}
    addresses = [at for _, at in optimised.instructions("getelementptr") if at.operands[1:]]
    found: list[Condition] = []
    for array in arrays:
        item, size = array.type["item"], 0
        own = [at for at in addresses if at.operands[0].name == array.data]
        groups = {at.result for at in own if at.operands[1].name in even}
        if groups and (len(own) > 1 or any(at.operands[0].name in groups for at in addresses)):
            size = _WIDEST_ACCESS  # such as x[4 * i] and x[4 * i + 1]
        elif item["kind"] == "complex" and array.type["layout"] != "A":
            size = item["size"]
        if size > item["alignment"]:
            found.append({**array.condition("aligned"), "bytes": size})
    return found


def _row_alignments(arrays: list[Argument], known: Sequence[Condition]) -> Iterator[Condition]:
    """Rows of a known length are as aligned as their array, and NVVM then joins their accesses."""
    for array, equals in itertools.product(arrays, known):
        kind = array.type
        last = 0 if kind["layout"] == "F" else kind["ndim"] - 1
        if kind["ndim"] > 1 and (equals["place"], equals.get("axis")) == (array.place, last):
            size = math.gcd(_WIDEST_ACCESS, equals["value"] * kind["item"]["size"])
            if size > kind["item"]["size"]:
                yield {**array.condition("aligned"), "bytes": size}


def _is_even(at: Instruction) -> bool:
    return at.opcode == "shl" or (at.operands[1].integer or 1) % 2 == 0


def _score(module: Module, proofs: Proofs) -> int:
    """How many signs are settled, and how many divisions are narrow."""
    settled = sum(key in proofs.non_negative for key in passes.decisive_questions(module))
    return settled + sum(
        all(proofs.fits(function, v) and proofs.not_negative(function, v) for v in at.operands)
        for function, at in wide_instructions(module, *DIVISIONS)
    )
