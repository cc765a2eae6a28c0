"""The passes, one to a file. Each `run` takes a module and `Facts`, and returns a new module.

A pass does nothing unless the facts allow it, so every variant goes through the same list.
"""

from collections.abc import Callable, Iterator

from ..._ir.module import Module
from ..._ir.parser import parse
from ..facts import Facts, Key
from . import (
    aliasing,
    alignment,
    clamps,
    constants,
    contiguity,
    contraction,
    counter,
    dynamic_shared,
    edge_cases,
    guards,
    indexing,
    narrowing,
    overflow,
    remainders,
    shared_arrays,
    signs,
    sizes,
    variables,
)

Pass = Callable[[Module, Facts], Module]

# These mend the code, so they come before the prover reads it.
BEFORE_PROOFS: tuple[Pass, ...] = (dynamic_shared.run, remainders.prepare, edge_cases.run)

# With the optimiser off, a program still gets the one meaning of its arithmetic.
UNOPTIMISED: tuple[Pass, ...] = (edge_cases.run, guards.run)

AFTER_PROOFS: tuple[Pass, ...] = (
    guards.run,
    overflow.run,
    signs.run,
    remainders.run,
    clamps.run,  # before the comparisons are narrowed
    narrowing.run,
    variables.run,
    counter.run,
    indexing.run,
    contiguity.run,
    sizes.run,  # after contiguity, whose prologue reads the sizes
    contraction.run,  # it inlines, so after all that asks for proofs
    constants.run,
    aliasing.run,
    alignment.run,
    shared_arrays.run,
)

# The markers, defined for the prover.
MEANINGS = parse(counter.MEANINGS + indexing.MEANINGS + remainders.MEANINGS)


def decisive_questions(module: Module) -> Iterator[Key]:
    """The values whose signs decide a loop's form, an index or a branch."""
    for asker in (counter.questions, indexing.questions, signs.questions):
        yield from asker(module)


def questions(module: Module) -> Iterator[Key]:
    """All values that the passes will ask `Proofs` about."""
    for asker in (
        decisive_questions,
        guards.questions,
        narrowing.questions,
        variables.questions,
        remainders.questions,
    ):
        yield from asker(module)
