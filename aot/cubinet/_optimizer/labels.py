"""Tell a front end which places in its code can be reached."""

from .._ir import linking, tokens
from .._ir.parser import parse
from .._model.program import Program
from . import passes
from .assumptions import assumptions
from .facts import Facts
from .prover import Prover


def labels_reached(program: Program, prefix: str) -> set[str]:
    """The labels that some launch may reach, each without `prefix`.

    A label is an i1 that is always false and whose name has that prefix. The prover finds it to be
    true only in dead code. Call this in a process that makes no `cpu` code afterwards.
    """
    facts = Facts(tokens.spell("@", program.entry))
    module = passes.edge_cases.run(linking.link(map(parse, program.modules)), facts)
    start = f'%"{prefix}'
    labels = {(f.name, at.result) for f, at in module.instructions() if at.result.startswith(start)}
    proofs = Prover(module, facts.entry, labels, passes.MEANINGS, closed=True).prove(
        assumptions(facts)
    )
    return {name[len(start) : -1] for _, name in labels - proofs.non_negative}
