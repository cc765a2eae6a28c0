"""Where parameters lie in a launch's buffer. Which ones there are is up to the front end."""

from collections.abc import Iterable

from .._support.errors import BuildError
from .manifest import Parameter


def check(declared: list[Parameter], compiled: list[tuple[int, int]]) -> None:
    """Compare the manifest's offsets and sizes with those that an image states."""
    expected = [(parameter["offset"], parameter["size"]) for parameter in declared]
    if expected != compiled:
        raise BuildError(
            "the manifest disagrees with the compiled code, so a launch would pass wrong values.\n"
            f"  offsets and sizes in the manifest: {expected}\n"
            f"  offsets and sizes in the code:     {compiled}"
        )


def of_asked_launch(before: list[Parameter]) -> list[Parameter]:
    """What a variant with a mapping takes last: x, y and z of the grid, then of the block."""
    end = max((parameter["offset"] + parameter["size"] for parameter in before), default=0)
    start = end + -end % 4
    return [
        {"place": [], "part": "block" if i > 2 else "grid", "axis": i % 3, "offset": at, "size": 4}
        for i, at in enumerate(range(start, start + 24, 4))
    ]


def lay_out(sizes: Iterable[int]) -> list[tuple[int, int]]:
    """Offset and size of scalar parameters, each aligned to its size."""
    placed, end = [], 0
    for size in sizes:
        offset = end + -end % size
        placed.append((offset, size))
        end = offset + size
    return placed
