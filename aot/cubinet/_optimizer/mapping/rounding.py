"""Refuse the layouts under which NVVM might fuse other products with sums. See `fusing`.

Joining gives a shared product more uses, and puts the other threads' code between it and its sum.
"""

from .. import fusing
from .body import Access, Body
from .divergence import Divergence
from .layout import Layout

_MOST_USES = 4
_FAR = 500  # instructions, from which on NVVM fuses a product that has other uses too
_CALL = 20  # the instructions that a call of the math library may become


class Rounding:
    def __init__(self, body: Body) -> None:
        self._body, self._doubts = body, list(fusing.doubts(body.function))
        self._alike, self._added = _alike(body), fusing.only_added(body.function)
        uses = body.function.uses()
        summed = {
            name: all(at.opcode in fusing.SUMS for at in uses.get(name, ())) for name in self._alike
        }
        # Whether any joining may change bits.
        self.is_fragile = any(each.kind == "distant" for each in self._doubts) or any(
            summed[name] != summed[group[0]] for name, group in self._alike.items()
        )

    def is_kept(self, layout: Layout, divergence: Divergence) -> bool:
        if not layout.joined:
            return True
        return not self.is_fragile and all(
            self._stays_first(each, layout, divergence)
            if each.kind == "rival"
            else self._distance(each) * layout.factor < _FAR
            for each in self._doubts
        )

    def _stays_first(self, doubt: fusing.Doubt, layout: Layout, divergence: Divergence) -> bool:
        name = doubt.product.result
        sharers = layout.factor // len(layout.lanes(divergence.axes_of(name)))
        copies = max(sharers, min(layout.factor, len(self._alike[name])))
        uses = copies * len(self._body.users[name])
        added = self._added.issuperset([*doubt.sum.locals, *self._alike[name]])
        return not layout.wide and (copies == 1 or (added and uses <= _MOST_USES))

    def _distance(self, doubt: fusing.Doubt) -> int:
        block = self._body.function.blocks[doubt.block]
        between = block[block.index(doubt.product) : block.index(doubt.sum)]
        return sum(_CALL if at.callee else 1 for at in between)


def _alike(body: Body) -> dict[str, list[str]]:
    """For each product, those that differ from it at most in which elements they load.

    One thread's `w * u[i + 1]` is its neighbour's `w * u[i]`, and NVVM then computes it once.
    """
    fields = {each.at.result: _field(body, each) for each in body.accesses if each.kind == "load"}
    first: dict[object, str] = {}
    like: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    for at in body.function.instructions:
        if at.result and at.opcode not in ("phi", "alloca"):
            operands = sorted(like.get(each.name, each.name) for each in at.operands)
            form = fields.get(at.result) or (at.opcode, at.callee, at.type, at.indices, *operands)
            like[at.result] = first.setdefault(form, at.result)
            if fusing.is_product(at):
                groups.setdefault(like[at.result], []).append(at.result)
    return {name: group for group in groups.values() for name in group}


def _field(body: Body, load: Access) -> object:
    """Its arrays, and where it lies in an element. No real part is another's imaginary one."""
    array = body.argument_at(min(load.roots))
    size = (array and array.is_array and array.type["item"].get("size")) or 1
    return load.roots, load.address.get((), 0) % size
