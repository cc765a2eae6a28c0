"""Add lines to a TOML file, and keep every byte that it had."""

import copy
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from .._support.errors import BuildError


def quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


class TomlText:
    """Each edit is made on the text, and kept only if the result parses to what was meant."""

    def __init__(self, path: Path) -> None:
        self._path, self._name = path.resolve(), path.name
        self._text = path.read_bytes().decode() if path.exists() else ""
        if _parsed(self._text) is None:  # cubinet's own reader also takes CR for a line end
            raise BuildError(f"{path} is not valid TOML. Its lines must end in LF or CRLF.")
        self._newline = "\r\n" if self._text.partition("\n")[0].endswith("\r") else "\n"
        self.changes: list[str] = []

    def add_table(self, name: str, keys: Mapping[str, Any]) -> None:
        lines = [f"[{name}]", *(f"{key} = {tomlkit.item(keys[key]).as_string()}" for key in keys)]
        tail = self._text[len(self._text.rstrip("\r\n")) :].count("\n")
        gap = self._newline * max(0, 2 - tail) * bool(self._text.strip("\ufeff"))
        added = "".join(line + self._newline for line in lines)
        wanted = _merged(_parsed(self._text) or {}, tomllib.loads(added))
        self._take([self._text + gap + added], wanted, "".join(f"\n  {line}" for line in lines))

    def add_requirement(self, requirement: str) -> None:
        item = quoted(requirement)
        wanted = copy.deepcopy(_parsed(self._text) or {})
        wanted["build-system"].setdefault("requires", []).insert(0, requirement)
        self._take(self._with_item(item), wanted, f" build-system.requires:\n  {item}")

    def save(self) -> None:
        if self.changes:
            with tempfile.TemporaryDirectory(dir=self._path.parent, prefix=".cubinet-") as folder:
                draft = Path(folder, self._name)
                draft.write_bytes(self._text.encode())
                if self._path.exists():
                    shutil.copymode(self._path, draft)
                draft.replace(self._path)

    def _with_item(self, item: str) -> Iterator[str]:
        """The text with `item` first in each list that may be build-system.requires."""
        for found in re.finditer(r"""requires["']?[ \t]*=[ \t]*\[""", self._text):
            head, rest = self._text[: found.end()], self._text[found.end() :]
            if below := re.match(r"([ \t]*(?:#[^\r\n]*)?(\r?\n))([ \t]*)", rest):
                line, newline, indent = below.groups()
                yield f"{head}{line}{indent or '  '}{item},{newline}{rest[len(line) :]}"
            else:
                yield head + item + ", " * (not rest.lstrip().startswith("]")) + rest

    def _take(self, candidates: Iterable[str], wanted: dict[str, Any], what: str) -> None:
        for text in candidates:
            if _same(_parsed(text), wanted):
                self._text = text
                self.changes.append(f"Added to {self._name}{',' if what[0] == ' ' else ':'}{what}")
                return
        raise BuildError(
            f"{self._name} is laid out in a way that cannot be added to safely, so nothing was "
            f"changed. Add this yourself, and run `cubinet init` again:{what}"
        )


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        return None


def _merged(old: Any, new: dict[str, Any]) -> Any:
    if not isinstance(old, dict):
        return old
    return old | {key: _merged(old[key], new[key]) if key in old else new[key] for key in new}


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    return repr(one) == repr(other)  # under which nan equals itself
