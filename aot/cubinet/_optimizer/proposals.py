"""Propose a signature's variants: one for each case of known values, and then the fast one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from .._ir.module import Module
from .._model import sightings
from .._model.manifest import Condition
from .._model.wishes import Wishes
from . import conditions
from .bounds import loop_bounds
from .facts import Facts
from .passes import contraction


@dataclass(frozen=True)
class Proposal:
    name: str  # it can be the end of a symbol
    facts: Facts  # with the variant's conditions, and the proofs that follow from them
    notes: tuple[str, ...] = ()  # sentences for the author, which go into the manifest


def keeping_bits(
    code: Module, general: Facts, wishes: Wishes, names: Sequence[str]
) -> tuple[Wishes, list[str]]:
    """Without the known values that might change how floats are rounded, and with a note of it."""
    bounds = open_bounds(general, wishes) if wishes.seen else []
    sizes = [size for case in (wishes.fixed, *wishes.cases) for size in case]
    sizes += (size for case in wishes.seen for size in case if _unvalued(size) in bounds)
    fragile = contraction.fragile_sizes(code, general) if sizes else []
    if not (dropped := [size for size in fragile if size in map(_unvalued, sizes)]):
        return wishes, []

    def kept(*cases: Sequence[Condition]) -> tuple[sightings.Case, ...]:
        left = [[size for size in case if _unvalued(size) not in fragile] for case in cases]
        return tuple(case for n, case in enumerate(left) if case and case not in left[:n])

    fixed = tuple(size for case in kept(wishes.fixed) for size in case)
    keys = " and ".join(repr(sightings.name_of(size, names) or "a size") for size in dropped)
    note = (
        f"It is not specialised on {keys}, because a sum with a product might then be rounded "
        "otherwise. Write each sum of two products with cuda.fma."
    )
    return replace(wishes, fixed=fixed, cases=kept(*wishes.cases), seen=kept(*wishes.seen)), [note]


def open_bounds(general: Facts, wishes: Wishes) -> list[Condition]:
    """The sizes that bound a loop, and that the author has said nothing about."""
    fixed = list(map(_unvalued, wishes.fixed))
    return [] if wishes.cases else [size for size in loop_bounds(general) if size not in fixed]


def advice(bounds: list[Condition], wishes: Wishes, names: Sequence[str]) -> list[str]:
    keys = [repr(key) for size in bounds if (key := sightings.name_of(size, names))]
    if not keys or wishes.seen:
        return []
    return [
        f"An inner loop's length depends on {' and '.join(keys)}. If that is short and takes "
        "few values, list them in `specialize`, and the loop is unrolled."
    ]


def _unvalued(size: Condition) -> Condition:
    bare = size.copy()
    del bare["value"]
    return bare


def proposals(
    module: Module, general: Facts, wishes: Wishes, prove: Callable[[Facts], Facts]
) -> Iterator[Proposal]:
    """In the order in which the launcher is to try them."""
    bounds = open_bounds(general, wishes) if wishes.seen else []
    # A capture may come from a release that found other bounds.
    seen = ([size for size in case if _unvalued(size) in bounds] for case in wishes.seen)
    cases = [*wishes.cases, *sorted(filter(None, seen), key=len, reverse=True)]
    for number, case in enumerate(cases, 1):
        known = [*wishes.fixed, *case]
        yield Proposal(f"special{number}", conditions.special_facts(module, general, prove, known))
    if fast := conditions.fast_facts(module, general, prove, wishes.fixed):
        yield Proposal("fast", fast)
