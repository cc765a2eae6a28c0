"""The optimiser: from one program to its variants. docs/optimizer.md describes it."""

import copy
from dataclasses import replace

from .._ir import symbol_names, writes
from .._model.manifest import Parameter, Type
from .._model.program import Program, Specialization
from .variants import Optimizer


def variants_of(
    program: Program,
    types: list[Type],
    parameters: list[Parameter],
    *,
    optimize: bool,
    device: bool,
) -> tuple[list[Type], list[Specialization]]:
    """`types` with what is written filled in, and the variants, of which the general one is last.

    A program holds markers exactly if `optimize` is true. `device` says that it is no kernel.
    """
    types = copy.deepcopy(types)
    promised = ([], []) if device else (types, parameters)
    optimizer = Optimizer(program, *promised) if optimize else None
    general = optimizer.general if optimizer else program
    writes.mark(types, parameters, general)
    variants = [Specialization("general", [], general)]
    if optimizer and (fast := optimizer.fast()):
        moved = symbol_names.move(fast.program, f"{program.entry}_{fast.name}")
        variants.insert(0, replace(fast, program=moved))
    return types, variants
