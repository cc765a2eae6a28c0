"""Describe a launch to the handlers in native/xla/, as integers that mean the same in any process.

They end up in a compiled program, which JAX may cache on disk or export. So they hold no address:
a kernel is named by a digest of its manifest entry, and an array by its place among XLA's buffers.
"""

import hashlib
import json
import struct
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

from .. import _native, elements
from ..interfaces import Kernel, name_of_place
from ..manifest import Type

_FORMAT = 1  # of the integers; part of the digest, so that an old program is refused


class Config(NamedTuple):
    """As in native/core/launch.h. The default takes the size from the kernel's declaration."""

    rank: int = 0
    explicit_grid: bool = False
    size: tuple[int, ...] = (1, 1, 1)
    block: tuple[int, ...] = (0, 0, 0)
    shared: int = 0


class InBuffer(NamedTuple):
    """An array or a traced scalar, at `number` among the call's operands and then its results."""

    number: int
    dtype: Any
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()  # in bytes


class Offer(NamedTuple):
    """A kernel that the handlers know. Each handler is a capsule."""

    key: int
    on_cpu: object
    on_gpu: object
    in_graph: object  # XLA may record this one's launch in a CUDA graph


def offer(kernel: Kernel) -> Offer:
    if "_xla_offer" not in vars(kernel):
        text = json.dumps([_FORMAT, kernel._entry], sort_keys=True)
        key = int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little", signed=True)
        make: Any = type(kernel)
        twin = make(kernel._module, kernel._entry)
        vars(kernel)["_xla_offer"] = Offer(key, *_native.offer_to_xla(key, twin))
    found: Offer = vars(kernel)["_xla_offer"]
    return found


def encode(kernel: Kernel, signature: int, config: Config, values: Sequence[object]) -> list[int]:
    """The attribute `call`, for values that suit this signature. native/xla/values.c reads it."""
    words = [offer(kernel).key, signature, config.rank, int(config.explicit_grid)]
    words += [*config.size, *config.block, config.shared]
    for type_, value in zip(kernel._entry["signatures"][signature]["types"], values, strict=True):
        words += _records(type_, value)
    return words


def _records(type_: Type, value: Any) -> Iterator[int]:
    type_ = type_["item"] if type_["kind"] == "optional" else type_
    if value is None or type_["kind"] == "omitted":
        yield from _record("none")
    elif isinstance(value, InBuffer):
        element = elements.from_dtype(value.dtype)[0]
        if type_["kind"] in ("array", "pointer"):
            yield from _record("array", len(value.shape), 0, element, value.number)
            yield from (*value.shape, *value.strides)
        else:
            kind = {"b": "bool", "f": "float", "c": "complex"}.get(value.dtype.kind, "int")
            yield from _record(kind, 0, 0, element, value.number)
    elif type_["kind"] == "tuple":
        yield from _record("tuple", len(value))
        for member in zip(type_["items"], value, strict=True):
            yield from _records(*member)
    else:
        yield from _scalar(type_, value.value if isinstance(value, Enum) else value)


def _scalar(type_: Type, value: Any) -> tuple[int, ...]:
    type_ = type_["item"] if type_["kind"] == "enum" else type_
    if type_["kind"] in ("datetime", "timedelta"):
        return _record("time", elements.convert_time(value, elements.from_manifest(type_)))
    if type_["kind"] in ("float", "bfloat", "complex"):
        number = complex(value)
        parts = struct.unpack("<2q", struct.pack("<2d", number.real, number.imag))
        return _record("complex" if type_["kind"] == "complex" else "float", *parts)
    if type_["kind"] not in ("bool", "int", "uint", "pointer"):  # a ufunc gives null ones
        raise TypeError(f"A JAX op takes {type_['name']} only as an array, not as {value!r}.")
    whole = int(value)
    return _record("int", whole - (whole >> 63 > 0) * 2**64, int(whole < 0))


def _record(
    kind: str, first: int = 0, second: int = 0, element: int = 0, buffer: int = -1
) -> tuple[int, ...]:
    return elements.ENUMS[f"VALUE_{kind.upper()}"], element, buffer, first, second


def misfit(kernel: Kernel, signature: int, place: list[int]) -> Exception:
    """All else was checked while tracing, so only a traced scalar's value can be at fault."""
    return OverflowError(
        f"{kernel.__name__}(): the value of argument '{name_of_place(kernel, place)}' does not "
        f"fit its type in {kernel._entry['signatures'][signature]['text']}."
    )


def text_of(error: BaseException) -> bytes:
    """An exception, as the message of the one that JAX will raise."""
    lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
    return "\n".join(lines).replace("\0", "\\0").encode(errors="backslashreplace")
