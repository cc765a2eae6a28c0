"""Run the passes: once assuming nothing, and once under conditions that the launcher checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from .._ir import aggregates, linking, symbol_names, tokens, writes
from .._ir.module import Module
from .._ir.parser import parse
from .._model.manifest import Condition, Mapping, Parameter, Type
from .._model.program import Program, Specialization
from .._model.wishes import Wishes
from . import passes, views
from .arguments import arguments_of
from .assumptions import assumptions
from .conditions import why_only_general
from .facts import Facts
from .mapped_variants import Base, Mapper, plain_base
from .passes import Pass, variables
from .proposals import advice, keeping_bits, open_bounds, proposals
from .prover import Prover
from .refining import refined


@dataclass(frozen=True)
class Outcome:
    types: list[Type]  # with what is written filled in
    variants: list[Specialization]  # the general one is last
    notes: list[str] = field(default_factory=list)  # whole sentences, for the kernel's author
    # The legal mappings that are worth timing, the best first. `Wishes.mappings` can ask for them.
    candidates: list[Mapping] = field(default_factory=list)
    loop_bounds: list[Condition] = field(default_factory=list)  # as in the manifest


def variants_of(
    program: Program,
    types: list[Type],
    parameters: list[Parameter],
    *,
    optimize: bool,
    device: bool,
    wishes: Wishes,
    names: Sequence[str],
) -> Outcome:
    """The variants of one signature.

    A program holds markers exactly if `optimize` is true. `device` says that it is no kernel, so
    that its callers promise nothing. `names` are those of the arguments, for the notes.
    """
    parts, entry = map(parse, program.modules), tokens.spell("@", program.entry)
    if not optimize:
        # They stay apart, since NVVM takes full debug information one module at a time.
        defined = [run(passes.UNOPTIMISED, part, Facts(entry)) for part in parts]
        types = writes.marked(
            types, parameters, aggregates.simplified(linking.link(defined)), entry
        )
        program = replace(program, modules=tuple(map(str, defined)))
        return Outcome(types, [Specialization("general", [], program)], _why_off(program))

    module = run(passes.BEFORE_PROOFS, linking.link(parts), Facts(entry))
    foreign = any(not link.builtin for link in program.links)
    prover = Prover(module, entry, passes.questions(module), passes.MEANINGS, closed=not foreign)

    def prove(facts: Facts) -> Facts:
        proofs = prover.prove(assumptions(facts))
        return replace(facts, proofs=proofs, wide=variables.wide_counts(module, proofs))

    function = module.function(entry)
    arguments = [] if device else arguments_of(function, types, parameters)
    facts = prove(Facts(entry, arguments, exported=device))
    general = run(passes.AFTER_PROOFS, module, facts)
    types = writes.marked(types, parameters, general, entry)
    variants = [Specialization("general", [], replace(program, modules=(str(general),)))]
    # On a long module, NVVM takes several times as long for the fast variant as for the general.
    if device or foreign or prover.long:
        why = "is very long" if prover.long else "is a device function" if device else "links C++"
        ignored = [f"`specialize` has no effect, because it {why}."] if wishes.cases else []
        unmapped = [f"Its threads run as asked, because it {why}."] * (wishes.on_gpu and not device)
        return Outcome(types, variants, ignored + unmapped)

    facts = replace(facts, arguments=arguments_of(function, types, parameters))
    facts = replace(facts, sliced=views.sliced(module, facts))
    bounds = open_bounds(facts, wishes)
    notes = advice(bounds, wishes, names)
    wishes, refusals = keeping_bits(general, facts, wishes, names)
    notes += refusals
    bases = []
    for proposal in proposals(module, facts, wishes, prove):
        name = f"{program.entry}_{proposal.name}"
        code = run(passes.AFTER_PROOFS, module, proposal.facts)
        bases.append(Base(proposal.name, code, proposal.facts))
        code = symbol_names.moved(code, program.entry, name)
        own = replace(program, entry=name, modules=(str(code),))
        variants.insert(-1, Specialization(proposal.name, list(proposal.facts.conditions), own))
        notes += proposal.notes

    if len(variants) == 1:
        notes.append(why_only_general(module, facts))
    if not (wishes.on_gpu or wishes.forced or wishes.mappings):
        notes.append("Its threads run as asked, because the build has no architecture of a GPU.")

    mapper = Mapper(program, types, parameters, names, wishes)
    if mapper.admits(general, entry):
        if all(base.name != "fast" for base in bases):
            bases.append(plain_base(module, facts, prove, wishes))
        for base in bases:
            mapper.insert(variants, base)
    variants = refined(variants, facts.arguments, wishes, notes)
    return Outcome(types, variants, notes + mapper.notes, mapper.candidates, bounds)


def _why_off(program: Program) -> list[str]:
    options = program.options
    cause = (
        "`debug=True`" if options.debug else "`optimize = false`" if options.opt else "`opt=False`"
    )
    return [] if program.sites else [f"It is not optimised, because of {cause}."]


def run(chain: Iterable[Pass], module: Module, facts: Facts) -> Module:
    for step in chain:
        module = step(module, facts)
    return module
