"""Find the products and sums whose fusing a rewrite might sway, and so change a result's bits.

A GPU's compiler gives `a * b + c` one rounding where the product and all its uses are sums in one
block. What it does otherwise depends on the code around them, which the rewrites change:

rival    `a * b + c * d`. It fuses the product whose operands come first, unless five or more
         instructions use it. A wide load makes its elements come at once. Of `a * b - c * d` it
         fuses the one with fewer uses.
distant  The sum is in another block, or reads the product through a phi. They are fused if copying,
         moving or unrolling happens to bring them together.
reused   The product has other uses too. It is fused only with a sum that comes very much later.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .._ir import cfg
from .._ir.module import Function, Instruction, Module

SUMS = ("fadd", "fsub")


@dataclass(frozen=True)
class Doubt:
    kind: Literal["rival", "distant", "reused"]
    product: Instruction
    sum: Instruction
    block: str  # of the sum


def is_product(at: Instruction) -> bool:
    """One with flags may be regrouped in any variant."""
    return at.opcode == "fmul" and not at.flags


def has_products(module: Module) -> bool:
    return any(is_product(at) for _, at in module.instructions("fmul"))


def doubts(function: Function) -> Iterator[Doubt]:
    """The function is in SSA form."""
    homes = {at.result: label for label, block in function.blocks.items() for at in block}
    products = {at.result: at for at in function.instructions if is_product(at)}
    uses = function.uses()
    phis = {name: [at.result for at in each if at.opcode == "phi"] for name, each in uses.items()}
    holders = cfg.reachable(phis, products)
    for name, product in products.items():
        only_summed = all(at.opcode in SUMS for at in uses.get(name, ()))
        for holder in cfg.reachable(phis, [name]):
            for at in (each for each in uses.get(holder, ()) if each.opcode in SUMS):
                home = homes[at.result]
                if len(holders.intersection(at.locals)) == 2:
                    yield Doubt("rival", product, at, home)
                if holder != name or (home != homes[name] and only_summed):
                    yield Doubt("distant", product, at, home)
                elif home == homes[name] and not only_summed:
                    yield Doubt("reused", product, at, home)


def only_added(function: Function) -> set[str]:
    """The products that are in no difference, nor in a sum that NVVM may turn into one."""
    negated, uses = {at.result for at in function.instructions if _is_negation(at)}, function.uses()
    return {
        at.result
        for at in filter(is_product, function.instructions)
        if not any(_is_negative(name) or name in negated for _, name, _ in at.operands)
        if all(user.opcode == "fadd" for user in uses.get(at.result, ()))
    }


def _is_negation(at: Instruction) -> bool:
    return at.opcode == "fneg" or (at.opcode == "fsub" and not at.operands[0].is_local)


def _is_negative(name: str) -> bool:
    """LLVM writes a float in decimal, or as the bits of a double."""
    return name[0] == "-" or (name.startswith("0x") and int(name, 16) >> 63 == 1)
