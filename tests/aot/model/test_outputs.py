"""What a declaration may say about outputs, leading axes, `grid` and type variables."""

import pytest

from cubinet._model import extents
from cubinet._model.declaration import parse
from cubinet._support.errors import BuildError

VECTOR = {"kind": "array", "name": "float32[::1]", "ndim": 1, "layout": "C"}
TYPES = {
    "n": {"kind": "int", "name": "int64"},
    "x": VECTOR,
    "y": VECTOR,
    "maybe": {"kind": "optional", "name": "Optional(float32[::1])", "item": VECTOR},
    "columns": VECTOR | {"ndim": 2, "layout": "F"},
}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"outputs": ["y", "y"]}, "each once"),
        ({"zeroed": True}, "names of arguments"),
        ({"outputs": "z"}, "names no argument 'z'"),
        ({"outputs": "n"}, "int64, not an array"),
        ({"outputs": "y"}, "needs an entry in 'shapes'"),
        ({"zeroed": "y"}, "not among the 'outputs'"),
        ({"outputs": "y", "shapes": {"y": "m"}}, "has the extent 'm'"),
        ({"outputs": "y", "shapes": {"maybe": "m", "y": "m"}}, "has the extent 'm'"),
        ({"outputs": "columns", "shapes": {"columns": "*n 3"}}, "Fortran order"),
        ({"shapes": {"columns": "m *n"}}, "only before its first name"),
        ({"shapes": {"x": "*3"}}, "only before its first name"),
        ({"over": "n", "grid": "n"}, "Keep one"),
        ({"grid": "m"}, "'grid' names 'm'"),
        ({"types": {"T S": ["f2", "f4"]}}, "lists of 2 types"),
    ],
)
def test_mistakes_are_named(table, words):
    with pytest.raises(BuildError, match=words):
        extents.check(parse(table), list(TYPES), list(TYPES.values()))


def test_a_table_overrides_the_decorator():
    decorator = parse({"shapes": {"x": "*m", "y": "*m"}, "over": "m", "outputs": ["y"]})
    both = decorator.then(parse({"shapes": {"x": "m"}, "grid": "m"}))
    assert (both.shapes, both.batched) == ({"x": ["m"], "y": ["m"]}, ("y",))
    assert (both.over, both.grid, both.outputs) == ((), ("m",), ("y",))
