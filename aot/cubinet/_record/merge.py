"""Add kernels and signatures to pyproject.toml, and change nothing else in it."""

import codecs
import copy
import fcntl
import itertools
import os
import re
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from .._model.settings import Settings, parse, read_pyproject
from .._model.uses import Use
from .._support.errors import BuildError

_RESERVED = ("cuda", "_bind", "_runtime")


def merge(root: Path, uses: list[Use], module: str | None) -> list[str]:
    """A line for each thing that was added."""
    path = (root / "pyproject.toml").resolve()
    lock = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against another recording
        before = read_pyproject(root)
        settings = parse(root, before)
        after = copy.deepcopy(before)
        taken = {(use.module, use.name) for use in uses if use.module}
        added = [
            line
            for use in uses
            if (line := _add(after, use, module or _module_for(use, settings, before), taken))
        ]
        if added:
            _replace(path, _edit(path.read_bytes(), before, after))
        return added
    finally:
        os.close(lock)


def as_text(use: Use) -> str:
    entry = use.locator | {"signatures": [use.signature] if use.signature else []}
    return f"{tomlkit.key(use.name).as_string()} = {_inline(entry)}"


def _module_for(use: Use, settings: Settings, pyproject: dict[str, Any]) -> str:
    package = re.split("[.:]", use.locator.get("from", ""))[0]
    if settings.modules:
        return min(settings.modules, key=lambda name: name.partition(".")[0] != package)
    if any((folder / package).is_dir() for folder in settings.import_roots):
        return f"{package}._kernels"
    project = re.sub(r"\W+", "_", pyproject.get("project", {}).get("name", package)).lower()
    if any((folder / project).is_dir() for folder in settings.import_roots):
        return f"{project}._kernels"
    return f"{project}_kernels"  # a package of that name would hide the module that it is for


def _add(pyproject: dict[str, Any], use: Use, module: str, taken: set[Any]) -> str | None:
    if use.module and not use.signature:
        return None
    modules = pyproject.setdefault("tool", {}).setdefault("cubinet", {}).setdefault("modules", {})
    module, name = (use.module, use.name) if use.module else _place(modules, use, module, taken)
    kernels = modules.setdefault(module, {}).setdefault("kernels", {})
    new = name not in kernels
    entry = kernels.setdefault(name, dict(use.locator))
    listed = entry.get("signatures", [])
    listed = listed if isinstance(listed, list) else [listed]
    if use.signature and use.signature not in listed:
        entry["signatures"] = [*listed, use.signature]
        if use.types:
            entry["types"] = use.types | entry.get("types", {})
        return f"{module}.{name}{use.signature}"
    return f"{module}.{name}, which declares its signatures" if new else None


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
            text = _edit_module(text, module, old.get(module, {}), table["kernels"])
    if _canonical(_parsed(text)) != _canonical(after):
        raise BuildError("pyproject.toml is laid out in a way that cannot be added to safely.")
    mark = codecs.BOM_UTF8 if contents.startswith(codecs.BOM_UTF8) else b""
    return mark + (text.replace("\n", "\r\n") if crlf else text).encode()


def _edit_module(text: str, module: str, old: dict[str, Any], kernels: dict[str, Any]) -> str:
    header = f"tool.cubinet.modules.{tomlkit.key(module).as_string()}.kernels"
    listed = old.get("kernels", {})
    for name, entry in kernels.items():
        if name not in listed:
            # A table at the end can extend any other but an inline one, and disturbs no comment.
            table = _table(f"{header}.{tomlkit.key(name).as_string()}", entry)
            appended = text + "\n" * (2 - min(2, len(text) - len(text.rstrip("\n")))) + table
            if _parsed(appended) is not None:
                text = appended
                continue
        if repr(entry) != repr(listed.get(name)):
            document = tomlkit.parse(text)
            _update(document, ["tool", "cubinet", "modules", module, "kernels", name], entry)
            text = document.as_string()
    return text


def _update(table: Any, keys: list[str], value: Any) -> None:
    key, *rest = keys
    if key not in table:
        for inner in reversed(rest):
            value = {inner: value}
        table[key] = tomlkit.value(_inline(value))
    elif rest:
        _update(table[key], rest, value)
    elif isinstance(value, dict):
        for inner, item in value.items():
            _update(table[key], [inner], item)
    elif isinstance(table[key], Array) and key == "signatures":
        table[key].extend(value[len(table[key]) :])
    elif key == "signatures":  # it was one string
        listed = tomlkit.array()
        listed.extend(value)
        table[key] = listed.multiline(not isinstance(table, InlineTable))


def _table(header: str, entry: dict[str, Any]) -> str:
    lines = [f"[{header}]"]
    for key, value in entry.items():
        if key == "signatures":  # one to a line, which is how the launcher offers another
            lines += ["signatures = [", *(f"    {_inline(item)}," for item in value), "]"]
        else:
            lines.append(f"{key} = {_inline(value)}")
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
