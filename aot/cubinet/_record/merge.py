"""Add kernels, signatures, captures and tuning to pyproject.toml, and change nothing else in it."""

import codecs
import copy
import fcntl
import itertools
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from .._model import module_names
from .._model.settings import Settings, parse, read_pyproject
from .._model.uses import Use
from .._support.errors import BuildError

_RESERVED = ("cuda", "_bind", "_runtime")
_GROWING = ("signatures", "captures")


def merge(root: Path, uses: list[Use], module: str | None) -> list[str]:
    """A line for each thing that was added."""
    taken = {(use.module, use.name) for use in uses if use.module}
    with _editing(root) as (pyproject, settings):
        return [
            line
            for use in uses
            for line in _add(pyproject, use, module or module_for(use, settings, pyproject), taken)
        ]


def add_captures(root: Path, folder: Path, module: str) -> bool:
    """Whether the module lacked that folder."""
    with _editing(root) as (pyproject, settings):
        if module in settings.modules and folder in settings.modules[module].captures:
            return False
        table = _modules(pyproject).setdefault(module, {})
        table["captures"] = [*_listed(table, "captures"), os.path.relpath(folder, settings.root)]
        return True


def add_tuning(root: Path, file: Path, module: str) -> bool:
    """Whether the module lacked the key."""
    with _editing(root) as (pyproject, settings):
        if "tuning" in (table := _modules(pyproject).setdefault(module, {})):
            return False
        table["tuning"] = os.path.relpath(file, settings.root)
        return True


@contextmanager
def _editing(root: Path) -> Iterator[tuple[dict[str, Any], Settings]]:
    """The contents of pyproject.toml. What the caller changes in them goes into the file."""
    path = (root / "pyproject.toml").resolve()
    lock = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against another recording
        before = read_pyproject(root)
        after = copy.deepcopy(before)
        yield after, parse(root, before)
        if _canonical(after) != _canonical(before):
            _replace(path, _edit(path.read_bytes(), before, after))
    finally:
        os.close(lock)


def as_text(use: Use) -> str:
    entry = use.locator | {"signatures": [use.signature] if use.signature else []}
    return f"{tomlkit.key(use.name).as_string()} = {_inline(entry)}"


def module_for(use: Use | None, settings: Settings, pyproject: dict[str, Any]) -> str:
    package = re.split("[.:]", use.locator.get("from", ""))[0] if use else ""
    if settings.modules:
        return min(settings.modules, key=lambda name: name.partition(".")[0] != package)
    name = pyproject.get("project", {}).get("name") or package or settings.root.name
    project = module_names.identifier(name)
    for parent in filter(None, (package, project)):
        folders = [root / parent for root in settings.import_roots if (root / parent).is_dir()]
        if folders and module_names.has_room(folders[0]):
            return f"{parent}._kernels"
    return f"{project}_kernels"  # a package of that name would hide the module that it is for


def _modules(pyproject: dict[str, Any]) -> Any:
    return pyproject.setdefault("tool", {}).setdefault("cubinet", {}).setdefault("modules", {})


def _listed(table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    return value if isinstance(value, list) else [value]


def _add(pyproject: dict[str, Any], use: Use, module: str, taken: set[Any]) -> Iterator[str]:
    modules = _modules(pyproject)
    module, name = (use.module, use.name) if use.module else _place(modules, use, module, taken)
    table = modules.setdefault(module, {})
    if use.signature or not use.module:
        new = name not in table.setdefault("kernels", {})
        entry = table["kernels"].setdefault(name, dict(use.locator))
        if use.signature and use.signature not in _listed(entry, "signatures"):
            entry["signatures"] = [*_listed(entry, "signatures"), use.signature]
            if use.types:
                entry["types"] = use.types | entry.get("types", {})
            yield f"{module}.{name}{use.signature}"
        elif new:
            yield f"{module}.{name}, which declares its signatures"
    if use.specialize and "specialize" not in table.get("kernels", {}).get(name, {}):
        entry = table.setdefault("kernels", {}).setdefault(name, dict(use.locator))
        entry["specialize"] = dict(use.specialize)
        yield f"{module}.{name} with specialize = {_inline(use.specialize)}"
    earlier = table.get("recorded_values", {}).get(name, {})
    if use.values != earlier:
        if use.module and not (earlier or use.signature):
            yield f"the values that {module}.{name} freezes"
        table.setdefault("recorded_values", {})[name] = dict(use.values)
        for label, value in use.values.items():
            if earlier.get(label, value) != value:
                yield f"{module}.{name} freezes {label} = {value}, in place of {earlier[label]}"


def _place(modules: dict[str, Any], use: Use, module: str, taken: set[Any]) -> tuple[str, str]:
    """The entry that has this kernel, or else a free name for it."""
    for owner, table in modules.items():
        for name, entry in table.get("kernels", {}).items():
            if _identity(entry) == _identity(use.locator):
                return owner, name
    stem = re.sub("^_+", "_", use.name)
    home = use.locator["from"].partition(":")[0].rpartition(".")[2].strip("_")
    names = itertools.chain(
        [stem, f"{home}_{stem.lstrip('_')}"], (f"{stem}_{count}" for count in itertools.count(2))
    )
    used = {*modules.get(module, {}).get("kernels", {}), *_RESERVED}
    return module, next(n for n in names if n not in used and (module, n) not in taken)


def _identity(entry: dict[str, Any]) -> str:
    """As text, since 1, 1.0 and true are equal to Python and not to a kernel."""
    called = "args" in entry or "kwargs" in entry
    origin = re.sub(r"\s", "", entry.get("from", ""))
    return repr((origin, called, entry.get("args", []), sorted(entry.get("kwargs", {}).items())))


def _edit(contents: bytes, before: dict[str, Any], after: dict[str, Any]) -> bytes:
    text = contents.decode("utf-8-sig")
    crlf = 0 < text.count("\n") == text.count("\r\n")
    text = text.replace("\r\n", "\n") if crlf else text
    old = before.get("tool", {}).get("cubinet", {}).get("modules", {})
    for module, table in after["tool"]["cubinet"]["modules"].items():
        if table != old.get(module):
            text = _edit_module(text, module, old.get(module, {}), table)
    if _canonical(_parsed(text)) != _canonical(after):
        raise BuildError("pyproject.toml is laid out in a way that cannot be added to safely.")
    mark = codecs.BOM_UTF8 if contents.startswith(codecs.BOM_UTF8) else b""
    return mark + (text.replace("\n", "\r\n") if crlf else text).encode()


def _edit_module(text: str, module: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    keys = ["tool", "cubinet", "modules", module]
    for key in ("captures", "tuning"):
        if new.get(key) != old.get(key):
            text = _edit_table(text, keys, {key: new[key]})
    for group in ("kernels", "recorded_values"):
        for name, entry in new.get(group, {}).items():
            if repr(entry) != repr(old.get(group, {}).get(name)):
                text = _edit_table(text, [*keys, group, name], entry)
    return text


def _edit_table(text: str, keys: list[str], entry: dict[str, Any]) -> str:
    # A table at the end can extend any other but an inline one, and disturbs no comment.
    appended = text + "\n" * (2 - min(2, len(text) - len(text.rstrip("\n")))) + _table(keys, entry)
    if _parsed(appended) is not None:
        return appended
    document = tomlkit.parse(text)
    _update(document, keys, entry)
    return document.as_string()


def _update(table: Any, keys: list[str], value: Any, exact: bool = False) -> None:
    """Add `value` under `keys`. Where it is `exact`, it also replaces what is there."""
    key, *rest = keys
    if key not in table:
        for inner in reversed(rest):
            value = {inner: value}
        table[key] = tomlkit.value(_inline(value))
    elif rest:
        _update(table[key], rest, value, exact or (key == "recorded_values" and len(rest) == 1))
    elif isinstance(value, dict):
        for inner in [inner for inner in table[key] if exact and inner not in value]:
            del table[key][inner]
        for inner, item in value.items():
            _update(table[key], [inner], item, exact)
    elif exact:
        if table[key] != value:
            table[key] = value
    elif isinstance(table[key], Array) and key in _GROWING:
        table[key].extend(value[len(table[key]) :])
    elif key in _GROWING:  # it was one string
        listed = tomlkit.array()
        listed.extend(value)
        table[key] = listed.multiline(not isinstance(table, InlineTable))


def _table(keys: list[str], entry: dict[str, Any]) -> str:
    lines = [f"[{'.'.join(tomlkit.key(key).as_string() for key in keys)}]"]
    for key, value in entry.items():
        # One to a line, which is how the launcher offers another.
        if key == "signatures" and isinstance(value, list):
            lines += ["signatures = [", *(f"    {_inline(item)}," for item in value), "]"]
        else:
            lines.append(f"{tomlkit.key(key).as_string()} = {_inline(value)}")
    return "\n".join(lines) + "\n"


def _inline(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        pairs = (f"{tomlkit.key(key).as_string()} = {_inline(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return str(tomlkit.item(value).as_string())


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    return list(map(_canonical, value)) if isinstance(value, list) else repr(value)


def _replace(path: Path, contents: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".cubinet-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(contents)
        shutil.copymode(path, draft)
        draft.replace(path)
