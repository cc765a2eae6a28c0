"""Choose among the signatures of a ufunc's function, which NumPy calls its loops.

An array must have exactly a loop's dtype, as under Numba. Scalars adapt to it, as under NumPy.
"""

from __future__ import annotations

from .. import elements
from ..elements import RANKS
from .operands import ARRAY, NOTHING, Operand

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .. import manifest


class Loop:
    def __init__(self, entry: manifest.Loop) -> None:
        self.text, self.types = entry["text"], entry["types"]
        self.lanes, self.kernels = entry["lanes"], entry["kernels"]
        self.items = [type_.get("item", type_) for type_ in self.types]
        self.dtypes = [elements.name_of(elements.from_manifest(item)) for item in self.items]
        self.sizes = [item["size"] for item in self.items]

    def filler(self, position: int) -> object:
        """A value for the scalar that a kernel ignores where it is given an array."""
        if "unit" not in self.items[position]:
            return False
        return __import__("numpy").zeros((), self.dtypes[position])[()]


def choose(
    function: str, names: Sequence[str], loops: Sequence[Loop], operands: Sequence[Operand]
) -> Loop:
    """The loop that is closest to the scalars, and of those the first."""
    costs = [[_cost(loop, at, each) for at, each in enumerate(operands)] for loop in loops]
    faults = [[at for at, cost in enumerate(each) if cost < 0] for each in costs]
    if fitting := [index for index, each in enumerate(faults) if not each]:
        return loops[min(fitting, key=lambda index: sum(costs[index]))]
    at = min(faults, key=lambda each: (len(each), -each[0]))[0]
    culprit, shown = operands[at], [_shown(each) for each in operands if each.kind != NOTHING]
    raise TypeError(
        f"{function}(): argument '{names[at]}' is {_shown(culprit)}, but no compiled signature "
        f"takes that{' with the other arguments' * any(at not in each for each in faults)}.\n"
        f"  given:    ({', '.join(shown)})\n"
        "  compiled: "
        + "\n            ".join(loop.text for loop in loops)
        + "\nArrays are not cast. Convert it first, or add a signature." * (culprit.kind == ARRAY)
    )


def _shown(operand: Operand) -> str:
    return f"an array of {operand.dtype}" if operand.kind == ARRAY else operand.dtype


def _cost(loop: Loop, position: int, operand: Operand) -> int:
    """Its own type first, then the widest of its kind, then of the next. -1 if it does not fit."""
    if operand.kind == NOTHING or operand.dtype == loop.dtypes[position]:
        return 0
    if operand.kind == ARRAY:
        return -1
    given, wanted = operand.dtype.partition("[")[0].rstrip("0123456789"), loop.items[position]
    if wanted["kind"] not in RANKS:
        return 1 if given == wanted["kind"] else -1
    distance = RANKS[wanted["kind"]] - RANKS.get(given, len(RANKS))
    if distance < 0:
        return -1
    return 64 * distance + 2 * (17 - wanted["size"]) + (wanted["kind"] in ("uint", "bfloat"))
