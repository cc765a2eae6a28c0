"""Tell the author which of the project's packages and files a wheel lacks without being told to."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

_MOST_NAMED = 8


def of_files(ignored: Mapping[str, str], present: Collection[str], what: str) -> Iterator[str]:
    """`ignored` maps each file that git's rules keep out to its path in the wheel."""
    missing = sorted(
        source
        for source, target in ignored.items()
        if target not in present and not any(part.startswith(".") for part in Path(target).parts)
    )
    if missing:
        more = len(missing) - _MOST_NAMED
        yield (
            f"git's ignore rules keep these files of a package out of the {what}: "
            f"{', '.join(missing[:_MOST_NAMED])}{f' and {more} more' * (more > 0)}. In "
            "[tool.scikit-build], list them in sdist.include to ship them, or in wheel.exclude."
        )


def of_packages(present: Collection[str]) -> Iterator[str]:
    """By default a wheel has only the project's namesake, and the packages of its modules."""
    for root in ("src", "python"):
        for marker in sorted(Path(root).glob("*/__init__.py")):
            if marker.relative_to(root).as_posix() not in present:
                yield (
                    f"the package {marker.parent} is not in the wheel. In [tool.scikit-build], "
                    "list in wheel.packages all those that are to be shipped."
                )
