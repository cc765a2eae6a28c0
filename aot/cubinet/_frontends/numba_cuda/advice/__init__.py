"""What only the author can fix, found while Numba lowers the kernel and all that it calls.

precision  float64 arithmetic on narrower arrays
unsigned   uint64 that meets a signed value
masks      a lane mask whose sign spreads
raises     exceptions that nobody will see
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...._model.program import Advice, Program
from ...._support.paths import Locations
from .. import silencing
from ..patches import observers
from . import masks, precision, raises, unsigned
from .flow import Flow
from .places import Place, is_authors, place_of

_LINES_LISTED = 8

_PROMOTION = (
    "computes in float64 here, though its arrays are float32 or narrower, and most GPUs are far "
    "slower at that. A bare 0.5, an int64 or a float64 argument does it: write float32(0.5). If it "
    "is meant, say so with a float64(...) cast in the function."
)

_Topic = tuple[str, str]  # the name that silences a warning, and its text after the kernel's name


class Findings:
    def __init__(self) -> None:
        self._found: dict[_Topic, set[Place]] = {}
        self._promotions: set[Place] = set()
        self._raises = raises.Raises()
        self._masks = masks.Masks()
        self._seen: set[Any] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with (
            observers.each_statement(self._note),
            observers.each_exit(self._raises.note_raise, self._raises.note_call),
        ):
            yield

    def advice(
        self,
        name: str,
        arguments: tuple[Any, ...],
        program: Program,
        locations: Locations,
        kernel: raises.Kernel,
    ) -> list[Advice]:
        found = dict(self._found)
        if precision.is_narrow(arguments):
            found["float64", _PROMOTION] = self._promotions
        if not program.sites and not (kernel and program.options.debug):  # else they are seen
            unseen = self._raises.unseen(program, kernel)
            found |= {("raise", text): places for text, places in unseen.items()}
        return [
            advice
            for (topic, text), places in sorted(found.items())
            for advice in _by_file(
                name,
                (topic, text),
                {place[:2] for place in places if not silencing.is_silenced(place, topic)},
                locations,
            )
        ]

    def _note(self, lower: Any, statement: Any) -> None:
        self._raises.note_statement(lower, statement)
        if lower in self._seen:
            return
        self._seen.add(lower)
        if is_authors(lower.func_ir.loc.filename):
            self._promotions.update(place_of(lower, each) for each in precision.promotions(lower))
            flow = Flow(lower)
            for topic, finder in (
                ("unsigned", unsigned.surprises),
                ("mask", self._masks.surprises),
            ):
                for text, each in finder(flow):
                    self._found.setdefault((topic, text), set()).add(place_of(lower, each))


def _by_file(
    name: str, about: _Topic, places: set[tuple[str, int]], locations: Locations
) -> Iterator[Advice]:
    """One note for a file, at the first of its lines: one float64 spreads to all that follow."""
    topic, text = about
    message = f"{name} {text} The comment `# cubinet: ignore[{topic}]` silences this."
    for file in sorted({file for file, _ in places if is_authors(file)}, key=locations.portable):
        first, *others = sorted(line for where, line in places if where == file)
        listed = ", ".join(map(str, others[:_LINES_LISTED]))
        more = f" and {len(others) - _LINES_LISTED} more" if others[_LINES_LISTED:] else ""
        also = f" Also on line{'s' if others[1:] else ''} {listed}{more}." if others else ""
        yield Advice(message + also, locations.portable(file), first, topic, text, (first, *others))
