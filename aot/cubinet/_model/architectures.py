"""Architecture lists, in nvcc's, PyTorch's and CMake's spelling."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._support.errors import BuildError

_KINDS = ("sm", "compute", "lto", "cpu")
_TOOLKITS = {
    "12.9": (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121),
    "13.0": (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121),
    "13.5": (107,),
}
# Every other desktop and data-centre GPU runs the cubin of one of these.
_DEFAULT_CUBINS = (70, 75, 80, 86, 89, 90, 100, 120)
_DEFAULT_PTX = 90
DEFAULT_IN_WORDS = (
    f"Those of sm_{', '.join(map(str, _DEFAULT_CUBINS))} that the toolkit knows, "
    f"and compute_{_DEFAULT_PTX}"
)
_FIRST_WITH_SUFFIX = {"": 0, "a": 90, "f": 100}


@dataclass(frozen=True)
class Architecture:
    kind: str  # "sm" is a cubin, "compute" is PTX
    number: int = 0
    suffix: str = ""

    def __str__(self) -> str:
        return "cpu" if self == CPU else f"{self.kind}_{self.number}{self.suffix}"

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(self.number, 10)


CPU = Architecture("cpu")


def parse(value: object) -> tuple[Architecture, ...]:
    """The architectures that a string or list names, in a fixed order and once each."""
    words = _words(value)
    if not words:
        raise BuildError("the list of architectures is empty.")
    return ordered(architecture for word in words for architecture in _parse_word(word))


def is_none(value: object) -> bool:
    """Whether it asks for a pure wheel."""
    return [word.lower() for word in _words(value)] == ["none"]


def _words(value: object) -> list[str]:
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.findall(r"[^\s,;]+", re.sub(r"\s*\+\s*", "+", text))


def ordered(architectures: Iterable[Architecture]) -> tuple[Architecture, ...]:
    return tuple(sorted({*architectures}, key=lambda a: (_KINDS.index(a.kind), a.number, a.suffix)))


def oldest_capability(architectures: Iterable[Architecture]) -> tuple[int, int]:
    """That of the oldest GPU among them. With none, the oldest that every toolkit knows."""
    return min((each.capability for each in architectures if each != CPU), default=(7, 5))


def default(known: Collection[int]) -> tuple[Architecture, ...]:
    cubins = [Architecture("sm", number) for number in _DEFAULT_CUBINS if number in known]
    return (*cubins, Architecture("compute", _DEFAULT_PTX))


def check(architectures: Iterable[Architecture], known: Collection[int], version: str) -> None:
    """Refuse what the toolkit lacks, which Numba would silently replace with something older."""
    for architecture in architectures:
        if architecture.number in known:
            continue
        problem = f"CUDA {version} cannot compile for {architecture}."
        for other, numbers in _TOOLKITS.items():
            if architecture.number in numbers:
                extra = f"cubinet[cu{other.partition('.')[0]}]"
                raise BuildError(f"{problem} CUDA {other} can: build with {extra}, or drop it.")
        names = ", ".join(f"sm_{number}" for number in sorted(known))
        raise BuildError(f"{problem} No toolkit that cubinet knows can. This one has {names}.")


def _parse_word(word: str) -> list[Architecture]:
    lower = word.lower()
    if lower == "cpu":
        return [CPU]
    if lower == "none":
        raise BuildError("'none' asks for a pure wheel, and cannot be one of a list.")
    if nvcc := re.fullmatch(r"(sm|compute|lto)[_-]?(\d{2,3})([af]?)", lower):
        kinds, number, suffix = [nvcc[1]], nvcc[2], nvcc[3]
    elif torch := re.fullmatch(r"(\d{1,2})\.(\d)([af]?)(\+ptx)?", lower):
        kinds = ["sm", "compute"] if torch[4] else ["sm"]
        number, suffix = torch[1] + torch[2], torch[3]
    elif cmake := re.fullmatch(r"(\d{2,3})([af]?)(?:-(real|virtual))?", lower):
        kinds = {"real": ["sm"], "virtual": ["compute"]}.get(cmake[3], ["sm", "compute"])
        number, suffix = cmake[1], cmake[2]
    else:
        raise BuildError(
            f"{word!r} is not an architecture. Write sm_90 (cubin), compute_90 (PTX), lto_90 "
            "(LTO-IR) or cpu; PyTorch's 9.0+PTX and CMake's 90-real work too."
        )
    if int(number) < (first := _FIRST_WITH_SUFFIX[suffix]):
        raise BuildError(f"{word!r} does not exist: the suffix {suffix!r} starts at sm_{first}.")
    return [Architecture(kind, int(number), suffix) for kind in kinds]
