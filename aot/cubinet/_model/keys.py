"""Marks that make fields of a dataclass the keys of a table in pyproject.toml.

The parser takes its known keys from them. `build-tools/settings_reference.py` writes the manual's
reference and the JSON schema from them, with the string under each field as its meaning.
"""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]  # a piece of JSON Schema


@dataclass(frozen=True)
class Key:
    """Goes in a field's `Annotated[...]`."""

    value: Schema | type  # a dataclass stands for tables of its keys, under names of the user's
    see: str = ""  # the page of docs/ that explains it
    default: str = ""  # in words, where leaving it out does not simply mean none
    name: str = ""  # if not the field's


@dataclass(frozen=True)
class Entry:
    key: Key
    owner: type
    field: str


@functools.cache
def keys_of(table: type) -> dict[str, Entry]:
    """By name. A field that is itself a dataclass adds its keys to the same table."""
    found: dict[str, Entry] = {}
    for field in dataclasses.fields(table):
        if isinstance(field.type, type) and dataclasses.is_dataclass(field.type):
            found |= keys_of(field.type)
        for key in getattr(field.type, "__metadata__", ()):
            found[key.name or field.name] = Entry(key, table, field.name)
    return found


def one_or_list(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def table_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


FLAG: Schema = {"type": "boolean"}
STRING: Schema = {"type": "string"}
STRINGS = one_or_list(STRING)
WORDS = one_or_list({"type": ["string", "number"]})
REFERENCE = STRING | {"pattern": "^[^:]+:[^:]+$"}
