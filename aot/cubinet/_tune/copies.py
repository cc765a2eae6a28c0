"""Copies of the memory that a launch writes, for contenders to run on in its place.

Arguments whose bytes overlap go into one copy, at the same distances and the same alignment, so
each variant's conditions hold or fail as on the originals. What is only read stays where it is.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cubinet_runtime import _native, elements

from .._model.manifest import Type
from .devices import Device
from .launches import Array, Launch, Untimed

_PAGE = 4096  # a copy keeps its address within one, and has one to spare on each side
_PIECE = 16 << 20  # bytes that are fetched at once
_MOST_SUMMED = 1 << 30  # bytes that are kept on the host, to compare with a tolerance

Results = list[bytes | bytearray]  # for each copy: its bytes if it may hold sums, else a digest


@dataclass
class _Span:
    start: int
    end: int
    written: list[tuple[Array, Type]]  # each with the type of its elements
    shift: int = 0  # from an original's address to its copy's


class Copies:
    def __init__(self, launch: Launch, types: Sequence[Type], device: Device, sums: bool) -> None:
        """With `sums`, written floats may differ by what another order of additions explains."""
        self._launch, self._types, self._device, self._sums = launch, types, device, sums
        found: list[tuple[Array, Type]] = []
        self._converted(lambda array, type_: found.append((array, type_)))
        self._spans = [span for span in _spans(found) if span.written]
        if sum(s.end - s.start for s in self._spans if self._summed(s)) > _MOST_SUMMED:
            raise Untimed(f"its float sums take over {_MOST_SUMMED >> 30} GiB, too much to compare")
        for span in self._spans:
            address = device.allocate(span.end - span.start + 3 * _PAGE) + _PAGE
            span.shift = address + (span.start - address) % _PAGE - span.start
        self.arguments = self.arguments_as(self._view)

    def arguments_as(self, make: Callable[[Array, Type], object]) -> tuple[Any, ...]:
        """The launch's arguments, with what `make` gives for each array and its element's type."""

        def moved(array: Array, type_: Type) -> object:
            shift = sum(s.shift for s in self._spans if s.start <= array.address < s.end)
            return make(array._replace(address=array.address + shift), type_.get("item", type_))

        return self._converted(moved)

    def restore(self) -> None:
        """The launch itself has not started, so the originals still hold its inputs."""
        for span in self._spans:
            self._device.copy(span.start + span.shift, span.start, span.end - span.start)

    def results(self) -> Results:
        return list(map(self._result, self._spans))

    def agree(self, expected: Results) -> bool:
        """Whether the copies now hold these results."""
        for span, wanted in zip(self._spans, expected, strict=True):
            found = self._result(span)
            if found != wanted and not (self._summed(span) and _close(span, wanted, found)):
                return False
        return True

    def _result(self, span: _Span) -> bytes | bytearray:
        start, size = span.start + span.shift, span.end - span.start
        if self._summed(span):
            return self._device.fetch(start, size)
        digest = hashlib.sha256()
        for offset in range(0, size, _PIECE):
            digest.update(self._device.fetch(start + offset, min(_PIECE, size - offset)))
        return digest.digest()

    def _summed(self, span: _Span) -> bool:
        return self._sums and any(_floats(item) for _, item in span.written)

    def _view(self, array: Array, item: Type) -> object:
        element = elements.from_manifest(item), array.itemsize
        return _native.View(
            array.address, array.shape, array.strides, element, self._device.ordinal
        )

    def _converted(self, convert: Callable[[Array, Type], object]) -> tuple[Any, ...]:
        def walk(value: Any, type_: Type) -> object:
            type_ = type_["item"] if type_["kind"] == "optional" else type_
            if type(value) is list:
                return convert(Array(*value), type_)
            if type(value) is tuple and "items" in type_:
                return tuple(walk(*pair) for pair in zip(value, type_["items"], strict=True))
            return value

        return tuple(walk(*pair) for pair in zip(self._launch.arguments, self._types, strict=True))


def _spans(arrays: list[tuple[Array, Type]]) -> list[_Span]:
    spans: list[_Span] = []
    for array, type_ in sorted(arrays, key=lambda each: each[0].address - each[0].below):
        start, end = array.address - array.below, array.address + array.above
        if start == end:
            continue
        if not spans or spans[-1].end <= start:
            spans.append(_Span(start, end, []))
        spans[-1].end = max(spans[-1].end, end)
        if type_.get("written", True):
            spans[-1].written.append((array, type_.get("item", type_)))
    return spans


def _floats(item: Type) -> list[tuple[int, int]]:
    """The offset and size of each float32 and float64 in an element."""
    size = item.get("size", 0)
    if item["kind"] == "complex":
        return [(0, size // 2), (size // 2, size // 2)]
    fields = (field for field in item.get("fields", ()) if not field["shape"])
    inner = [(f["offset"] + at, width) for f in fields for at, width in _floats(f["type"])]
    return [(0, size)] if item["kind"] == "float" and size >= 4 else inner


def _close(span: _Span, wanted: bytes | bytearray, found: bytes | bytearray) -> bool:
    """Whether floats differ by less than half their digits, and all other bytes are the same."""
    import numpy as np

    def views() -> Iterator[list[Any]]:
        for array, item in span.written:
            for at, size in _floats(item):
                layout = array.address - span.start + at, array.strides
                yield [np.ndarray(array.shape, f"f{size}", b, *layout) for b in (wanted, found)]

    for old, new in views():
        scale = np.abs(old[np.isfinite(old)]).max(initial=0)
        tolerance = 4 * np.sqrt(np.finfo(old.dtype).eps) * scale
        with np.errstate(all="ignore"):  # the command may have made these errors
            if not np.allclose(new, old, rtol=0, atol=tolerance, equal_nan=True):
                return False
        new[...] = old
    return found == wanted
