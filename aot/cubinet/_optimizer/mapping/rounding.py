"""Refuse the layouts under which NVVM might fuse other products with sums, and so change bits.

Of `a * b + c * d` it fuses one product: that whose operands come first, unless five or more
instructions use it. Sharing a product adds uses, and a wide load makes its elements come at once.
"""

from .body import Body
from .divergence import Divergence
from .layout import Layout

_MOST_USES = 4
_SUMS = ("fadd", "fsub")


def is_kept(body: Body, layout: Layout, divergence: Divergence) -> bool:
    if not layout.joined:
        return True
    products = _products(body)
    rivals = [
        name
        for at in body.definitions.values()
        if at.opcode in _SUMS and len(products.intersection(at.locals)) == 2
        for name in at.locals
    ]
    if carries_a_product(body) or (rivals and layout.wide):
        return False
    for name in rivals:
        sharers = layout.factor // len(layout.lanes(divergence.axes_of(name)))
        if sharers > 1 and sharers * len(body.users[name]) > _MOST_USES:
            return False
    return True


def carries_a_product(body: Body) -> bool:
    """Whether one round's product is added in the next.

    The two are fused only within the rounds that are unrolled, and joined code is unrolled less.
    """
    products = _products(body)
    return any(
        body.definitions[user].opcode in _SUMS
        for loop in body.loops
        for at in body.function.blocks[loop.header]
        if at.opcode == "phi" and not products.isdisjoint(at.locals)
        for user in body.users.get(at.result, ())
    )


def _products(body: Body) -> set[str]:
    """With fastmath they have flags, and no bits are promised."""
    return {name for name, at in body.definitions.items() if at.opcode == "fmul" and not at.flags}
