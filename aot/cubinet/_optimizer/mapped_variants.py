"""Give a signature its variants with mappings, each in front of the one that it is made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from .._ir import symbol_names
from .._ir.module import Module
from .._model.manifest import Mapping, Parameter, Type
from .._model.program import Program, Specialization
from .._model.wishes import Wishes
from . import conditions, passes
from .arguments import arguments_of
from .facts import Facts
from .mapping import Choice, Obstacle, Rewriter, obstacles, strictest

_NO_GPU = ("cpu", "lto")


@dataclass(frozen=True)
class Base:
    """A finished variant without a mapping."""

    name: str  # "fast" also stands for the code that a signature with no such variant would have
    code: Module
    facts: Facts


@dataclass
class Mapper:
    program: Program
    types: list[Type]
    parameters: list[Parameter]
    names: Sequence[str]  # of the arguments
    wishes: Wishes
    notes: list[str] = field(default_factory=list)
    candidates: list[Mapping] = field(default_factory=list)  # of the fast variant, the best first

    def admits(self, module: Module, entry: str) -> bool:
        """Whether mappings are wanted, and nothing in the kernel's text rules them out."""
        if not (self.wishes.on_gpu or self.wishes.forced or self.wishes.mappings):
            return False
        try:
            if self.program.cooperative:
                raise Obstacle("they wait for the whole grid")
            obstacles.check(module, entry)
        except Obstacle as obstacle:
            self._refuse(obstacle)
            return False
        return True

    def insert(self, variants: list[Specialization], base: Base) -> None:
        """Add those of `base` in front of it, and of the others that were made from it."""
        family = [
            position
            for position, each in enumerate(variants)
            if each.name.partition("_")[0] == base.name
            or (base.name == "fast" and not each.name.startswith("special"))
        ]
        # A forced mapping takes every launch, so it must leave the other rewrites their turn.
        own = next(n for n in family if variants[n].name in (base.name, "general"))
        position = own if self.wishes.forced else family[0]
        said = len(self.notes)
        try:
            variants[position:position] = self._variants(base)
        except (LookupError, ValueError, ArithmeticError) as error:
            # A kernel needs no mapping, so a fault in making one must not cost it its build.
            if self.wishes.forced:
                raise
            del self.notes[said:]
            self._refuse(Obstacle(f"of a fault in cubinet, which is worth reporting: {error!r}"))

    def _variants(self, base: Base) -> list[Specialization]:
        entry, rest = base.facts.entry, base.name == "fast"
        try:
            if not base.facts.small:
                raise Obstacle("it reaches memory that is not in its array arguments")
            arguments = arguments_of(base.code.function(entry), self.types, self.parameters)
            rewriter = Rewriter(base.code, entry, arguments, self.names)
            choices = list(self._choices(rewriter, few=not rest))
        except (Obstacle, RecursionError) as error:
            if rest:
                self._refuse(error if isinstance(error, Obstacle) else Obstacle("it is very long"))
            return []
        if rest:
            self.candidates = rewriter.candidates()
        if rest and not (self.wishes.mappings or self.wishes.forced):
            self.notes += rewriter.why_not_joined() if choices else [rewriter.why_not()]
        return [
            self._variant(base, rewriter, f"{'' if rest else base.name + '_'}mapped{number}", *each)
            for number, each in enumerate(choices, 1)
        ]

    def _refuse(self, obstacle: Obstacle) -> None:
        self.notes.append(f"Its threads run as asked, because {obstacle}.")

    def _choices(self, rewriter: Rewriter, few: bool) -> Iterator[tuple[Choice, list[str] | None]]:
        """Each with the architectures that asked for it, or None if it is the model's."""
        asked: list[tuple[Choice, list[str]]] = []
        for architecture, given in self.wishes.mappings:
            position = 0  # one that several architectures ask for must suit the order of each
            for mapping in rewriter.candidates() if given is None else given:
                if not (choice := rewriter.given(mapping, on_any_launch=given is None)):
                    self.notes.append(f"The mapping {mapping} does not suit it, and is not built.")
                    continue
                known = (n for n in range(position, len(asked)) if asked[n][0] == choice)
                if (position := next(known, len(asked))) == len(asked):
                    asked.append((choice, []))
                asked[position][1].append(architecture)
        yield from asked
        if self.wishes.forced:
            yield from ((choice, None) for choice in rewriter.forced())
        elif self.wishes.on_gpu:
            yield from ((choice, None) for choice in rewriter.chosen(few=few))

    def _variant(
        self, base: Base, rewriter: Rewriter, name: str, choice: Choice, only: list[str] | None
    ) -> Specialization:
        made, entry = rewriter.build(choice), f"{self.program.entry}_{name}"
        self.notes.append(f"Variant {name} {made.description}.")
        code = symbol_names.moved(made.module, self.program.entry, entry)
        decided = tuple(a for a, _ in self.wishes.mappings if a not in self.wishes.keeping)
        return Specialization(
            name,
            strictest([*base.facts.conditions, *made.conditions]),
            replace(self.program, entry=entry, modules=(str(code),)),
            made.mapping,
            architectures=None if only is None else tuple(only),
            excluded=() if only else decided + _NO_GPU * (not self.wishes.forced),
            least_occupancy=choice.least_occupancy,
        )


def plain_base(module: Module, general: Facts, prove: conditions.Prove, wishes: Wishes) -> Base:
    """For a signature with no fast variant. Its arrays may overlap, as in `add(x, y, x)`."""
    facts = conditions.special_facts(module, general, prove, wishes.fixed)
    facts = replace(facts, conditions=[c for c in facts.conditions if c["kind"] != "disjoint"])
    for step in passes.AFTER_PROOFS:
        module = step(module, facts)
    return Base("fast", module, facts)
