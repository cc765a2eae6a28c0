"""Dataclasses as JSON values and back, led by their annotations.

Text of several lines becomes a list of lines, so that a stored file can be read and compared.
"""

import base64
import dataclasses
import functools
import types
import typing
from typing import Any


class UnknownKeyError(ValueError):
    """The value has a key that its dataclass lacks, so a later release must have written it."""


_hints = functools.cache(typing.get_type_hints)


def dump(value: Any, kind: Any = Any) -> Any:
    if dataclasses.is_dataclass(value):
        hints = _hints(type(value))  # type: ignore[arg-type]
        names = (field.name for field in dataclasses.fields(value))
        return {name: dump(getattr(value, name), hints[name]) for name in names}
    if isinstance(value, bytes):
        try:
            return {"text": value.decode().split("\n")}
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, list | tuple):
        return [dump(item, _item_kind(kind, index)) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: dump(item, _item_kind(kind, 1)) for key, item in value.items()}
    return value.split("\n") if kind is str and "\n" in value else value


def load(value: Any, kind: Any) -> Any:
    """Raises ValueError, TypeError or LookupError for what `dump` cannot have written."""
    kind = _required(kind) if value is not None else kind
    origin = typing.get_origin(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = _hints(kind)
        if unknown := sorted(_checked(value, dict).keys() - hints.keys()):
            raise UnknownKeyError(unknown[0])
        return kind(**{name: load(item, hints[name]) for name, item in value.items()})
    if kind is bytes:
        if "text" in value:
            return "\n".join(value["text"]).encode()
        return base64.b64decode(value["base64"], validate=True)
    if origin in (list, tuple):
        items = enumerate(_checked(value, list))
        return origin(load(item, _item_kind(kind, index)) for index, item in items)
    if origin is dict:
        return {key: load(item, _item_kind(kind, 1)) for key, item in _checked(value, dict).items()}
    if kind is str and isinstance(value, list):
        return "\n".join(value)
    return _checked(value, kind) if kind in (str, int, bool) else value


def _required(kind: Any) -> Any:
    """`X` for `X | None`."""
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        others = [each for each in typing.get_args(kind) if each is not types.NoneType]
        return others[0] if len(others) == 1 else Any
    return kind


def _item_kind(kind: Any, index: int) -> Any:
    members = [each for each in typing.get_args(_required(kind)) if each is not ...]
    return members[min(index, len(members) - 1)] if members else Any


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} stands where a {kind.__name__} belongs")
    return value
