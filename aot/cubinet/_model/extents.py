"""Check `shapes` and `over` against a signature, so that the launcher can rely on them."""

from .._support.errors import BuildError, suggestion
from .declaration import Declaration
from .manifest import Type


def check(declaration: Declaration, names: list[str], described: list[Type]) -> None:
    arguments = dict(zip(names, described, strict=True))
    always_known = {name for name, kind in arguments.items() if kind["kind"] in ("int", "uint")}
    for name, axes in declaration.shapes.items():
        if name not in arguments:
            raise BuildError(f"'shapes' names no argument {name!r}. {suggestion(name, names)}")
        kind = arguments[name]
        array = kind["item"] if kind["kind"] == "optional" else kind
        if array["kind"] in ("none", "omitted"):
            continue
        if array["kind"] != "array":
            raise BuildError(f"'shapes' describes {name!r}, which is {kind['name']}, not an array.")
        if array["ndim"] != len(axes):
            raise BuildError(
                f"'shapes' gives {name!r} {len(axes)} extents, but it is {array['name']}."
            )
        if array is kind:
            always_known |= {axis for axis in axes if isinstance(axis, str)}
    for name in declaration.over:
        if name not in always_known:
            raise BuildError(
                f"'over' names {name!r}, which is neither an integer argument nor an extent in "
                "'shapes' of an array that is always given. "
                + suggestion(name, sorted(always_known))
            )
