"""Write the copies of the settings' definition, which is the dataclasses of `cubinet._model`.

They are the tables of docs/reference/settings.md, the JSON schema, and the arguments in the
docstring of `cubinet.export`. Run this file after changing a key.
"""

import ast
import inspect
import itertools
import json
import re
import textwrap
from pathlib import Path

from cubinet._model.declaration import Declaration
from cubinet._model.keys import Entry, Schema, keys_of, table_of
from cubinet._model.settings import Settings

ROOT = Path(__file__).resolve().parents[1]


def copies() -> dict[Path, str]:
    """What each file should hold."""
    page, export = ROOT / "docs/reference/settings.md", ROOT / "aot/cubinet/_model/export.py"
    top = {"$schema": "http://json-schema.org/draft-07/schema#", "$id": "urn:cubinet:settings"}
    top["description"] = "The [tool.cubinet] table of pyproject.toml."
    return {
        page: _with_part(page, "<!-- Generated[^>]*-->\n", "<!-- End", _tables(Settings)),
        export: _with_part(export, "    Args:\n", '    """', _arguments()),
        page.with_name("cubinet.schema.json"): json.dumps(top | _schema(Settings), indent=2) + "\n",
    }


def _with_part(path: Path, start: str, end: str, part: str) -> str:
    pattern = re.compile(f"({start}).*?(?={end})", re.DOTALL)
    text, count = pattern.subn(lambda match: match[1] + part, path.read_text(encoding="utf-8"))
    if count != 1:
        raise ValueError(f"{path} must have one part from {start!r} to {end!r}.")
    return text


def _meaning(entry: Entry) -> str:
    """The string that follows the field."""
    [definition] = ast.parse(inspect.getsource(entry.owner)).body
    for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case (ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text)))):
                if name == entry.field:
                    return " ".join(text.split())
    raise ValueError(f"{entry.owner.__name__}.{entry.field} needs a string with its meaning.")


def _schema(table: type) -> Schema:
    properties = {}
    for name, entry in keys_of(table).items():
        value = entry.key.value
        schema = table_of(_schema(value)) if isinstance(value, type) else value
        default = f" Default: {entry.key.default}." if entry.key.default else ""
        properties[name] = {"description": _meaning(entry) + default, **schema}
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _tables(table: type, path: str = "tool.cubinet", title: str = "The project") -> str:
    rows, inner = [], []
    for name, entry in keys_of(table).items():
        key = entry.key
        if isinstance(key.value, type):
            heading = f"A {name.removesuffix('s')}"
            inner.append(_tables(key.value, f'{path}.{name}."NAME"', heading))
        shown = f"[`{name}`](../{key.see})" if key.see else f"`{name}`"
        rows.append(f"| {shown} | {_meaning(entry)} | {key.default or 'None'} |\n")
    head = f"\n## {title}\n\n`[{path}]`\n\n| Key | Meaning | Default |\n|---|---|---|\n"
    return "".join([head, *rows, *(inner or ["\n"])])


def _arguments() -> str:
    wrapper = textwrap.TextWrapper(100, " " * 8, " " * 12, break_on_hyphens=False)
    keys = keys_of(Declaration)
    return "".join(wrapper.fill(f"{name}: {_meaning(keys[name])}") + "\n" for name in keys)


if __name__ == "__main__":
    for file, contents in copies().items():
        file.write_text(contents, encoding="utf-8")
