"""The optimiser: from one program to its variants. docs/concepts/optimizer.md describes it.

conditions  chooses what a variant assumes, for the launcher to check
views       finds the arrays whose strides are known without a condition
proposals   lists the variants, each with its conditions
prover      works out what follows from that
passes      rewrite the module, one after another, with those `Facts`
refining    adds wide loops and combined atomics to a finished variant
variants    does all that for each variant
fusing      finds the float arithmetic whose rounding a rewrite might change
mapping     gives a variant other real threads; `mapped_variants` applies it
labels      asks the prover, for a front end's warnings, what code is dead
"""

from .labels import labels_reached
from .mapping import resident_warps
from .variants import Outcome, variants_of

__all__ = ["Outcome", "labels_reached", "resident_warps", "variants_of"]
