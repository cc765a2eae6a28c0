"""Check the names in a declaration against a signature, and find the sizes that they name."""

import re

from .._support.errors import BuildError, suggestion
from .declaration import Declaration, check_cases
from .manifest import Condition, Type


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
        if array is kind and name not in declaration.outputs:
            always_known |= {axis for axis in axes if isinstance(axis, str)}
    _check_outputs(declaration, arguments, always_known)
    key = "over" if declaration.over else "grid"
    for name in declaration.over or declaration.grid:
        if name not in always_known:
            raise BuildError(
                f"{key!r} names {name!r}, which is neither an integer argument nor an extent in "
                "'shapes' of an array that is always given. "
                + suggestion(name, sorted(always_known))
            )


def _check_outputs(declaration: Declaration, arguments: dict[str, Type], known: set[str]) -> None:
    for name in declaration.zeroed:
        if name not in declaration.outputs:
            raise BuildError(f"'zeroed' names {name!r}, which is not among the 'outputs'.")
    for name in declaration.outputs:
        if name not in arguments:
            hint = suggestion(name, list(arguments))
            raise BuildError(f"'outputs' names no argument {name!r}. {hint}")
        kind = arguments[name]
        if kind["kind"] != "array":
            raise BuildError(f"'outputs' names {name!r}, which is {kind['name']}, not an array.")
        if name not in declaration.shapes:
            raise BuildError(
                f"the output {name!r} needs an entry in 'shapes' to be allocated from."
            )
        if name in declaration.batched and kind["layout"] == "F" and kind["ndim"] > 1:
            raise BuildError(
                f"the output {name!r} has leading axes, so it cannot be in Fortran order."
            )
        for axis in declaration.shapes[name]:
            if isinstance(axis, str) and axis not in known:
                raise BuildError(
                    f"the output {name!r} has the extent {axis!r}, which is neither an integer "
                    "argument nor an extent of an input that is always given. "
                    + suggestion(axis, sorted(known))
                )


def check_specialize(
    declaration: Declaration, names: list[str], signatures: list[list[Type]]
) -> None:
    """Each value must suit one signature at least. The others do without it."""
    check_cases(declaration.specialize)
    for name, values in declaration.specialize.items():
        for value in values:
            errors = []
            for described in signatures:
                try:
                    equalities(name, value, declaration, names, described)
                except BuildError as error:
                    errors.append(error)
            if errors and len(errors) == len(signatures):
                raise errors[0]


def equalities(
    name: str, value: int, declaration: Declaration, names: list[str], described: list[Type]
) -> list[Condition]:
    """The conditions under which a key of `specialize` has this value."""
    sizes = _sizes_named(name, declaration, names, described)
    for size in sizes:
        kind = _required(described[size["place"][0]])
        signed, bits = kind["kind"] == "int", 8 * kind.get("size", 8)
        limit = 2 ** min(bits - signed, 63)
        least = -limit if signed else 0
        if not least <= value < limit:
            raise BuildError(
                f"'specialize' gives {name!r} the value {value}, but it takes values from "
                f"{least} to {limit - 1}."
            )
    return [{**size, "value": value} for size in sizes]


def _sizes_named(
    name: str, declaration: Declaration, names: list[str], described: list[Type]
) -> list[Condition]:
    """What a key of `specialize` stands for, as `equals` conditions that lack their value.

    An argument that this signature leaves out, or that is None in it, gives none.
    """
    extent = re.fullmatch(r"(\w+)\.shape\[(-?[0-9]{1,9})\]", name)
    wanted: list[tuple[str, int | None]] = [
        (array, axis)
        for array, axes in declaration.shapes.items()
        for axis, size in enumerate(axes)
        if size == name
    ]
    if extent:
        wanted = [(extent[1], int(extent[2]))]
    elif not wanted or (name in names and _is_integer(described[names.index(name)])):
        wanted.append((name, None))
    found: list[Condition] = []
    for argument, axis in wanted:
        if argument not in names:
            known = {*names, *(s for a in declaration.shapes.values() for s in map(str, a))}
            raise BuildError(
                f"'specialize' names {argument!r}, which is neither an argument nor an extent in "
                f"'shapes'. {suggestion(argument, sorted(filter(str.isidentifier, known)))}"
            )
        position = names.index(argument)
        kind = _required(described[position])
        if kind["kind"] in ("none", "omitted"):
            continue
        if axis is None and _is_integer(kind):
            found.append({"kind": "equals", "place": [position]})
        elif axis is not None and -kind.get("ndim", 0) <= axis < kind.get("ndim", 0):
            found.append({"kind": "equals", "place": [position], "axis": axis % kind["ndim"]})
        else:
            raise BuildError(
                f"'specialize' names {name!r}, but {argument!r} is {kind['name']}. It takes an "
                "integer argument, an extent such as \"points.shape[1]\", or a name from 'shapes'."
            )
    return found


def _required(kind: Type) -> Type:
    return kind["item"] if kind["kind"] == "optional" else kind


def _is_integer(kind: Type) -> bool:
    return _required(kind)["kind"] in ("int", "uint")
