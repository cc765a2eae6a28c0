"""From one variant's code to the variants with mappings, and the sentences that explain them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from cubinet_runtime.wording import mapping_in_words

from ..._ir import ssa
from ..._ir.module import Module
from ..._model.manifest import Condition, Mapping
from ..._model.wishes import LEAST_FILL, Wanted
from ..arguments import Argument
from . import accumulators, flattening, independence, joining, widening
from .body import Body
from .choice import Choice, Chooser
from .layout import Layout
from .obstacles import Obstacle

_MOST_ACCESSES = 300  # since each write is compared with all others
_MOST_PROMOTIONS = 16  # loops whose accumulators go into registers


@dataclass(frozen=True)
class Mapped:
    """The code for one mapping."""

    mapping: Mapping
    conditions: list[Condition]  # besides those of the variant that it was made from
    module: Module
    description: str  # it completes "Variant N ..."


class Rewriter:
    """Raises `Obstacle` if the threads must run as asked. `obstacles.check` must have passed.

    The module is that of a variant with small arrays and a small grid. `arguments` name its entry's
    parameters, and `names` are the kernel's arguments' names.
    """

    def __init__(
        self, module: Module, entry: str, arguments: Sequence[Argument], names: Sequence[str]
    ) -> None:
        module = flattening.flattened(module, entry)
        body = Body(module, entry, arguments)
        if not body.axes:
            raise Obstacle("all its threads do the same")
        if len(body.accesses) > _MOST_ACCESSES:
            raise Obstacle("it is very long")
        independence.check(body, names)
        for _ in range(_MOST_PROMOTIONS):
            if not accumulators.promote_one(body):
                break
            flattening.tidy(body.function)
            body = Body(module, entry, arguments)
        self._body, self._chooser = body, Chooser(body)

    def candidates(self) -> list[Mapping]:
        """The legal mappings that are worth timing, with the model's favourite first."""
        return [layout.mapping for layout in self._chooser.candidates]

    def chosen(self, *, few: bool) -> list[Choice]:
        """Three at most. With `few`, only the best, and one that does no more than turn warps."""
        found = [] if self._body.sees_blocks else self._chooser.choices()
        first = self._body.axes[0]
        turning = (c for c in found[1:] if not c.layout.joined and c.layout.order[0] != first)
        return [*found[:1], *turning] if few else found

    def forced(self) -> list[Choice]:
        return self._chooser.forced()

    def given(self, mapping: Mapping, *, on_any_launch: bool) -> Choice | None:
        """None if it would join too much code, or might change how floats are rounded."""
        layout = Layout.of(mapping)
        if not self._chooser.allows(layout):
            return None
        least = cast(Wanted, mapping).get("fill", LEAST_FILL * layout.factor)
        fills: Condition = {"kind": "fills", "value": least}
        return Choice(layout, () if on_any_launch else (fills,))

    def why_not(self) -> str:
        """A sentence, for when nothing was chosen."""
        if self._body.sees_blocks:
            return (
                "Its threads run as asked, because it uses threadIdx or blockIdx on their own, so "
                "its blocks may have been shaped on purpose. Index by cuda.grid to allow others."
            )
        if hindrance := self._chooser.hindrance:
            return f"Its axes suit its arrays, and its threads are not joined, because {hindrance}."
        return (
            "Its threads run as asked, because no other block or joining would clearly be faster."
        )

    def why_not_joined(self) -> list[str]:
        """A sentence if something rules it out, for when a mapping was chosen all the same."""
        hindrance = self._chooser.hindrance
        return [f"Its threads are not joined, because {hindrance}."] if hindrance else []

    def build(self, choice: Choice) -> Mapped:
        body, layout = self._body, choice.layout
        module = joining.joined(body, layout, self._chooser.model.divergence(layout))
        function, conditions = module.function(body.function.name), []
        ssa.simplify(function)
        if layout.wide:
            conditions = widening.widen(Body(module, function.name, body.arguments))
        conditions += choice.conditions
        return Mapped(layout.mapping, conditions, module, mapping_in_words(layout.mapping))
