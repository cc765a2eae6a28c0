"""What an author declares about a kernel, through `cubinet.export` or in pyproject.toml."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from .._support.errors import BuildError, suggestion
from .keys import FLAG, STRINGS, WORDS, Key, keys_of, one_or_list, table_of

MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_CASES = 16  # combinations of the values in `specialize`, each of which is a variant
MAX_STACK = 511 * 1024  # a thread has 512 KB of local memory, and the driver keeps a little

_TYPES = Key(table_of(one_or_list(STRINGS)), "guides/outputs.md#type-variables-that-go-together")
_SHAPES = Key(table_of(WORDS), "guides/declaring.md#cubinetexport")
_BLOCK = Key(WORDS, "guides/launching.md#the-size-of-a-launch", "Automatic")
_STACK = Key(
    {"type": "integer", "minimum": 1, "maximum": MAX_STACK},
    "guides/declaring.md#recursion",
    "16 KB if the kernel recurses",
)
_SPECIALIZE = Key(table_of(one_or_list({"type": "integer"})), "concepts/optimizer.md#known-values")


@dataclass(frozen=True)
class Declaration:
    signatures: Annotated[tuple[Any, ...], Key(STRINGS, "guides/declaring.md#signatures")] = ()
    """The types of the arguments, as one signature or a list. They are strings, or in Python also
    Numba's type objects. Without any, those of `cuda.jit` serve, or else the annotations."""
    types: Annotated[dict[str, tuple[Any, ...]], _TYPES] = field(default_factory=dict)
    """For each type variable of the signatures, the types that it stands for. Every combination is
    compiled, but variables that share a key, such as `"T S"`, change together."""
    shapes: Annotated[dict[str, list[str | int]], _SHAPES] = field(default_factory=dict)
    """For each array argument, its extents by name or number, as in `"m k"` or `"n 3"`. Each launch
    checks them. With `"*m k"`, a caller may give any number of leading axes."""
    over: Annotated[tuple[str, ...], Key(STRINGS, "guides/launching.md#three-ways-to-launch")] = ()
    """What threads cover in x, y and z: names from `shapes`, or integer arguments. With it, a plain
    call sizes the launch."""
    block: Annotated[tuple[int, int, int] | None, _BLOCK] = None
    """A block shape that the kernel needs, as one to three integers."""
    optimize: Annotated[bool | None, Key(FLAG, "concepts/optimizer.md", "The module's")] = None
    """Whether the optimiser runs on this kernel."""
    cpu: Annotated[bool | None, Key(FLAG, "concepts/cpu.md#what-is-refused", "`true`")] = None
    """If false, the kernel is left out of the `cpu` architecture."""
    stack: Annotated[int | None, _STACK] = None
    """The bytes of stack that each thread needs on a GPU, for deep recursion."""
    specialize: Annotated[dict[str, tuple[int, ...]], _SPECIALIZE] = field(default_factory=dict)
    """Values to compile variants for. A key is an integer argument, an extent such as
    `"points.shape[1]"`, or a name from `shapes`. Other values still work."""
    grid: Annotated[tuple[str, ...], Key(STRINGS, "guides/outputs.md#grid")] = ()
    """In place of `over`: what blocks cover, as with one block for each row."""
    outputs: Annotated[tuple[str, ...], Key(STRINGS, "guides/outputs.md#outputs")] = ()
    """Arrays that a call may leave out. They are then allocated from `shapes`, and returned."""
    zeroed: Annotated[tuple[str, ...], Key(STRINGS, "guides/outputs.md#outputs")] = ()
    """The outputs that start as zeros when they are allocated."""
    batched: tuple[str, ...] = ()  # no key: the arrays whose shape began with a star

    def then(self, other: "Declaration") -> "Declaration":
        """Both declarations: signatures add up, and elsewhere `other` wins."""
        return Declaration(
            signatures=self.signatures + other.signatures,
            types=self.types | other.types,
            shapes=self.shapes | other.shapes,
            over=other.over or (() if other.grid else self.over),
            grid=other.grid or (() if other.over else self.grid),
            outputs=other.outputs or self.outputs,
            zeroed=other.zeroed or self.zeroed,
            batched=(*(n for n in self.batched if n not in other.shapes), *other.batched),
            block=other.block or self.block,
            optimize=self.optimize if other.optimize is None else other.optimize,
            cpu=self.cpu if other.cpu is None else other.cpu,
            stack=other.stack or self.stack,
            specialize=self.specialize | other.specialize,
        )


KEYS = tuple(keys_of(Declaration))


def reject_unknown_keys(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in table:
        if key not in known:
            raise BuildError(f"unknown key {key!r}. {suggestion(key, known)}")


def parse(table: Mapping[str, Any]) -> Declaration:
    reject_unknown_keys(table, KEYS)
    shapes = {name: _shape(value) for name, value in mapping(table, "shapes").items()}
    over, grid = _covered("over", table.get("over")), _covered("grid", table.get("grid"))
    if over and grid:
        raise BuildError("'over' and 'grid' both size the launch. Keep one of them.")
    return Declaration(
        signatures=_signatures(table.get("signatures")),
        types=dict(_choices(key, value) for key, value in mapping(table, "types").items()),
        shapes={name: words for name, (words, _) in shapes.items()},
        batched=tuple(name for name, (_, starred) in shapes.items() if starred),
        over=over,
        grid=grid,
        outputs=_arguments("outputs", table.get("outputs")),
        zeroed=_arguments("zeroed", table.get("zeroed")),
        block=_block(table.get("block")),
        optimize=flag(table, "optimize"),
        cpu=flag(table, "cpu"),
        stack=_stack(table.get("stack")),
        specialize=_specialize(mapping(table, "specialize")),
    )


def mapping(table: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = table.get(key)
    if value is not None and not isinstance(value, Mapping):
        raise BuildError(f"{key!r} must be a table, not {value!r}.")
    return value or {}


def flag(table: Mapping[str, Any], key: str) -> bool | None:
    value = table.get(key)
    if value is not None and not isinstance(value, bool):
        raise BuildError(f"{key!r} must be true or false, not {value!r}.")
    return value


def _signatures(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    # A tuple of types is one signature; a tuple of signatures is several.
    several = isinstance(value, list) or (
        isinstance(value, tuple)
        and bool(value)
        and all(isinstance(item, str | tuple) or hasattr(item, "return_type") for item in value)
    )
    return tuple(value) if several else (value,)


def _choices(key: Any, value: Any) -> tuple[str, tuple[Any, ...]]:
    """Variables that go together share a key, as "T S", and each choice has a type for each."""
    names = list(map(str, _words("types", key)))
    name = " ".join(names)
    choices = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not choices:
        raise BuildError(f"'types' gives {name!r} no type to stand for.")
    if len(names) > 1 and not all(
        isinstance(choice, list | tuple) and len(choice) == len(names) for choice in choices
    ):
        raise BuildError(
            f"'types' must give {name!r} lists of {len(names)} types, as in "
            '"T S" = [["float16", "float32"], ["float64", "float64"]].'
        )
    return name, tuple(map(tuple, choices)) if len(names) > 1 else choices


def _items(value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        return list(map(str, value))
    return re.findall(r"[^\s,;]+", str(value))


def _shape(value: Any) -> tuple[list[str | int], bool]:
    """The extents, and whether the first stands for any number of leading axes."""
    items = _items(value)
    starred = bool(items) and items[0][:1] == "*" and items[0][1:].isidentifier()
    if any("*" in item for item in items[starred:]):
        raise BuildError(
            f"'shapes' takes a star only before its first name, as in \"*m n\", not {value!r}."
        )
    return _words("shapes", [items[0][1:], *items[1:]] if starred else value), starred


def _arguments(key: str, value: Any) -> tuple[str, ...]:
    names = [] if value is None else _items(value)
    valid = isinstance(value, str | list | tuple | None) and all(map(str.isidentifier, names))
    if not valid or len(set(names)) < len(names):
        raise BuildError(
            f'{key!r} takes names of arguments, each once, as in ["y"], not {value!r}.'
        )
    return tuple(names)


def _words(key: str, value: Any) -> list[str | int]:
    words: list[str | int] = []
    for word in _items(value):
        if not (word.isidentifier() or word.isdecimal()):
            raise BuildError(f'{key!r} takes names or whole numbers, as in "m n", not {value!r}.')
        words.append(int(word) if word.isdecimal() else word)
    return words


def _covered(key: str, value: Any) -> tuple[str, ...]:
    names = [] if value is None else _words(key, value)
    if len(names) > 3 or any(isinstance(name, int) for name in names):
        raise BuildError(f"{key!r} takes up to three names, for x, y and z, not {value!r}.")
    return tuple(map(str, names))


def _stack(value: Any) -> int | None:
    if value is not None and (type(value) is not int or not 0 < value <= MAX_STACK):
        raise BuildError(f"'stack' takes a number of bytes from 1 to {MAX_STACK}, not {value!r}.")
    return value


def _specialize(table: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    found = {}
    for name, value in table.items():
        if not isinstance(name, str) or isinstance(value, Mapping):
            raise BuildError(
                f"'specialize' takes names, and {name!r} is none. In TOML, a key with a dot needs "
                'quotes, as in "points.shape[1]" = [3].'
            )
        several = isinstance(value, list | tuple | range)
        values = list(value[: MAX_CASES + 1]) if several else [value]
        if not values or any(isinstance(v, bool) or not hasattr(v, "__index__") for v in values):
            raise BuildError(f"'specialize' takes whole numbers for {name!r}, not {value!r}.")
        found["".join(name.split())] = tuple(map(operator.index, values))
    check_cases(found)
    return found


def check_cases(specialize: Mapping[str, tuple[int, ...]]) -> None:
    if math.prod(map(len, specialize.values())) > MAX_CASES:
        raise BuildError(
            f"'specialize' has more than {MAX_CASES} combinations of values, and each would be "
            "a variant. Keep the commonest: other values still work."
        )


def _block(value: Any) -> tuple[int, int, int] | None:
    if value is None:
        return None
    given = _words("block", value)
    sizes = [size for size in given if isinstance(size, int) and size > 0]
    if sizes != given or not 1 <= len(sizes) <= 3:
        raise BuildError(f"'block' takes one to three positive integers, not {value!r}.")
    x, y, z = [*sizes, 1, 1][:3]
    if math.prod(sizes) > MAX_THREADS or z > MAX_BLOCK[2]:
        raise BuildError(
            f"'block' is {value!r}, but a block holds at most {MAX_THREADS} threads, "
            f"and at most {MAX_BLOCK[2]} along z."
        )
    return x, y, z
