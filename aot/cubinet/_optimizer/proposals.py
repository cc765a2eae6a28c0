"""Propose a signature's variants: one for each case of known values, and then the fast one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .._ir.module import Module
from .._model.wishes import Wishes
from . import conditions
from .facts import Facts


@dataclass(frozen=True)
class Proposal:
    name: str  # it can be the end of a symbol
    facts: Facts  # with the variant's conditions, and the proofs that follow from them
    notes: tuple[str, ...] = ()  # sentences for the author, which go into the manifest


def proposals(
    module: Module, general: Facts, wishes: Wishes, prove: Callable[[Facts], Facts]
) -> Iterator[Proposal]:
    """In the order in which the launcher is to try them."""
    for number, case in enumerate(wishes.cases, 1):
        known = [*wishes.fixed, *case]
        yield Proposal(f"special{number}", conditions.special_facts(module, general, prove, known))
    if fast := conditions.fast_facts(module, general, prove, wishes.fixed):
        yield Proposal("fast", fast)
