"""Run the passes: once assuming nothing, and once under conditions that the launcher checks."""

from dataclasses import replace

from .._model.manifest import Parameter, Type
from .._model.program import Program, Specialization
from . import dataflow
from .arguments import Argument, arguments_of
from .code import Code, Edits, unquoted
from .passes import (
    aliasing,
    alignment,
    contiguity,
    counter,
    dynamic_shared,
    indexing,
    narrowing,
    overflow,
    shared_arrays,
    value_ranges,
)
from .passes.variables import Variables
from .prover import Proofs, Prover


class Optimizer:
    """The variants of a program that was lowered after `install`."""

    def __init__(self, program: Program, types: list[Type], parameters: list[Parameter]) -> None:
        """A device function has no `types` or `parameters` here: its callers promise nothing."""
        self._program = program
        self._code = code = Code(dynamic_shared.merge(program.modules), program.entry)
        self._foreign = any(not link.builtin for link in program.links)
        self._variables = Variables(code)
        self._decisive = [
            *counter.questions(code),
            *indexing.questions(code),
            *value_ranges.questions(code),
        ]
        self._prover = Prover(
            code,
            [*self._decisive, *narrowing.questions(code), *self._variables.questions()],
            counter.MEANINGS + indexing.MEANINGS,
            closed=not self._foreign,
        )
        self._arguments = arguments_of(code.entry, types, parameters) if parameters else []
        self._proofs = self._prover.prove(value_ranges.assumptions(self._arguments, []))
        self.general = self._rewrite(self._proofs, Edits(), small=False)

    def fast(self) -> Specialization | None:
        """The variant with conditions, if it would pay. The types must now say what is written."""
        code, arguments, edits = self._code, self._arguments, Edits()
        arrays = [argument for argument in arguments if argument.type["kind"] == "array"]
        if not arrays or self._reaches_other_memory(arguments):
            return None
        loops = any(function.has_loop() for function in code.functions)
        strided = any(a.type["ndim"] > 1 or a.type["layout"] == "A" for a in arrays)
        divides = narrowing.divides(code)
        aligned = alignment.candidates(arrays, self._proofs.remainder)
        if not (loops or strided or aligned or divides):
            return None

        disjoint = aliasing.separate(code, arguments, edits)
        sized = arrays + self._sizes(arguments)
        narrowing.narrow_parameters(code, sized, edits)
        contiguous = contiguity.assume_contiguous(code, arguments, edits)
        small = [argument.condition("small") for argument in sized]
        small.append({"kind": "small_grid"})
        proofs = self._prover.prove(value_ranges.assumptions(arguments, small))
        proves_more = self._score(proofs) > self._score(self._proofs)
        if not (strided or aligned or (loops and disjoint) or proves_more):
            return None
        conditions = small + contiguous + alignment.assume_aligned(code, aligned, edits) + disjoint
        return Specialization("fast", conditions, self._rewrite(proofs, edits, small=True))

    def _rewrite(self, proofs: Proofs, edits: Edits, *, small: bool) -> Program:
        overflow.let_wrap(self._code, edits)
        counter.expand(self._code, proofs, edits)
        wide = self._variables.wide_counts(proofs)
        indexing.expand(self._code, proofs, edits, wide, small=small)
        narrowing.narrow_costly(self._code, proofs, edits)
        if small:
            narrowing.narrow(self._code, proofs, edits, wide)
            self._variables.narrow(proofs, edits)
        value_ranges.settle_signs(self._code, proofs, edits)
        return replace(
            self._program,
            modules=shared_arrays.privatize(self._code.render(edits, narrowing.HELPERS)),
        )

    def _reaches_other_memory(self, arguments: list[Argument]) -> bool:
        """Whether it may use memory whose size and place the launcher cannot check."""
        return (
            self._foreign
            or any(argument.type["kind"] == "pointer" for argument in arguments)
            or any(self._code.matching(r'inttoptr .*|call .*@"NRT_.*|call [^"]*\* asm .*'))
        )

    def _sizes(self, arguments: list[Argument]) -> list[Argument]:
        """The integers that an index or a loop depends on. A seed is free to be large."""
        doubts = self._prover.open_claims(self._proofs, self._decisive)
        sources = dataflow.sources(self._proofs.remainder, doubts)
        return [
            argument
            for argument in arguments
            if argument.type["kind"] in ("int", "uint") and argument.type["size"] >= 4
            if unquoted(argument.parts("value")[0][1]) in sources
        ]

    def _score(self, proofs: Proofs) -> int:
        settled = sum(proofs.non_negative(*question) for question in self._decisive)
        return settled + narrowing.narrow_divisions(self._code, proofs)
