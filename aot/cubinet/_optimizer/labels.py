"""Tell a front end which places in its code can be reached."""

from .._ir import linking, tokens
from .._ir.parser import parse
from .._model.manifest import Condition, Parameter, Type
from .._model.program import Program
from . import passes
from .arguments import arguments_of
from .assumptions import assumptions
from .facts import Facts
from .prover import Prover


def labels_reached(
    program: Program, prefix: str, kernel: tuple[list[Type], list[Parameter]] | None
) -> set[str]:
    """The labels that a launch of ordinary size may reach, each without `prefix`.

    A label is an i1 that is always false and whose name has that prefix. The prover finds it to be
    true only in dead code. `kernel` describes the arguments, unless the program is a device
    function. Call this in a process that makes no `cpu` code afterwards.
    """
    entry, start = tokens.spell("@", program.entry), f'%"{prefix}'
    module = passes.edge_cases.run(linking.link(map(parse, program.modules)), Facts(entry))
    arguments = arguments_of(module.function(entry), *kernel) if kernel else []
    conditions: list[Condition] = [each.condition("small") for each in arguments if each.is_array]
    facts = Facts(entry, arguments, [*conditions, {"kind": "small_grid"}])
    labels = {(f.name, at.result) for f, at in module.instructions() if at.result.startswith(start)}
    proofs = Prover(module, entry, labels, passes.MEANINGS, closed=True).prove(assumptions(facts))
    return {name[len(start) : -1] for _, name in labels - proofs.non_negative}
