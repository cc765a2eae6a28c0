"""The arguments of a call, as far as they decide what is launched."""

from __future__ import annotations

from .. import elements

# What an operand is. NUMBERS are a scalar, or a list that has no dtype of its own.
ARRAY, NUMBERS, NOTHING, OTHER = range(4)

_KINDS = {
    elements.ENUMS[f"VALUE_{name}"]: kind
    for kind, names in (
        (ARRAY, "ARRAY"),
        (NUMBERS, "BOOL INT FLOAT COMPLEX TIME"),
        (NOTHING, "NONE"),
        (OTHER, "TUPLE UNKNOWN"),
    )
    for name in names.split()
}
_dtypes: dict[int, str] = {}


class Operand:
    """Strides count bytes. A mask has a bit for each argument, by position, that is an output."""

    on_host = False
    alignment = 8  # the largest power of two, up to 8, that divides its addresses and item size
    overlaps = 0  # a mask of those whose bytes may be among its own
    same_start = 0  # a mask of those among them that have its address

    def __init__(
        self, kind: int, dtype: str = "", shape: tuple[int, ...] = (), strides: tuple[int, ...] = ()
    ) -> None:
        self.kind, self.dtype, self.shape, self.strides = kind, dtype, shape, strides


def packed(dtype: str, shape: tuple[int, ...], itemsize: int) -> Operand:
    """An array in C order."""
    strides, step = [], itemsize
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    operand = Operand(ARRAY, dtype, shape, tuple(reversed(strides)))
    operand.alignment = min(itemsize, 8)
    return operand


def read(key: bytes) -> list[Operand]:
    """`key` comes from native/binding/layouts.c."""
    words, at, found = memoryview(key).cast("q").tolist(), 0, []
    while at < len(words):
        kind, _, element = words[at : at + 3]
        if element not in _dtypes:
            _dtypes[element] = elements.name_of(element)
        operand = Operand(_KINDS[kind], _dtypes[element])
        found.append(operand)
        at += 3
        if operand.kind == ARRAY:
            on_host, operand.alignment, operand.overlaps, operand.same_start = words[at : at + 4]
            axes = words[at + 5 : (at := at + 5 + 2 * words[at + 4])]
            operand.on_host = bool(on_host)
            operand.shape, operand.strides = tuple(axes[::2]), tuple(axes[1::2])
    return found
