"""Say how a wheel differs from its rebuilt twin: causes first, then what they changed."""

import filecmp
from collections.abc import Iterator, Mapping
from typing import Any

from .._model.bundle import EXTENSION
from .._model.manifest import Manifest
from .wheel_reader import Wheel


def differences(given: Wheel, rebuilt: Wheel) -> list[str]:
    if filecmp.cmp(given.path, rebuilt.path, shallow=False):
        return []
    found = [*_values("tool ", given.tools, rebuilt.tools)]
    found += _missing("module ", given.modules, rebuilt.modules)
    explained = set()
    for name in _common(given.modules, rebuilt.modules):
        if lines := [*_module(given.modules[name], rebuilt.modules[name])]:
            found += [f"{name}: {line}" for line in lines]
            explained.add(name.replace(".", "/") + EXTENSION)
    found += _missing("file ", given.files, rebuilt.files)
    listings: list[str] = []  # RECORD only follows the other files
    for name in _common(given.files, rebuilt.files):
        old, new = given.files[name], rebuilt.files[name]
        if old.sha256 != new.sha256 and name not in explained:
            (listings if name.endswith(".dist-info/RECORD") else found).append(
                f"file {name} differs"
            )
        if old.mode != new.mode:
            found.append(f"file {name} has mode {old.mode:o} in the wheel, and {new.mode:o} here")
    archive = (
        "every file is the same, but the archive's dates, order or compression are not. "
        "Was it repacked, or built without wheel.reproducible?"
    )
    return found or listings or [archive]


def _module(given: Manifest, rebuilt: Manifest) -> Iterator[str]:
    yield from _values("tool ", given["tools"], rebuilt["tools"])
    yield from _values("setting ", given["options"], rebuilt["options"])
    if given["architectures"] != rebuilt["architectures"]:
        yield _both("the list of architectures", given["architectures"], rebuilt["architectures"])
    yield from _missing("source ", given["sources"], rebuilt["sources"])
    for name in _common(given["sources"], rebuilt["sources"]):
        if given["sources"][name] != rebuilt["sources"][name]:
            yield f"source {name} differs"
    yield from _entries("kernel ", given["kernels"], rebuilt["kernels"])
    yield from _entries("device function ", given["functions"], rebuilt["functions"])


def _entries(kind: str, given: Mapping[str, Any], rebuilt: Mapping[str, Any]) -> Iterator[str]:
    yield from _missing(kind, given, rebuilt)
    for name in _common(given, rebuilt):
        old, new = given[name], rebuilt[name]
        yield from _values(f"{kind}{name}: captured ", old["captured"], new["captured"])
        old_code, new_code = _code(old), _code(new)
        yield from _missing(kind + name, old_code, new_code)
        for text in _common(old_code, new_code):
            changed = dict.fromkeys(image for image, _ in sorted(old_code[text] ^ new_code[text]))
            if changed:
                yield f"{kind}{name}{text} has other code for {', '.join(changed)}"
        # A line number moves with any edit above it, and the source's digest has told of that.
        for key in (
            "doc",
            "arguments",
            "shapes",
            "batched",
            "over",
            "grid",
            "block",
            "outputs",
            "zeroed",
            "ufunc",
        ):
            if old.get(key) != new.get(key):
                yield f"{kind}{name} differs in {key!r}"


def _code(entry: Mapping[str, Any]) -> dict[str, set[tuple[str, str]]]:
    """For each signature, the architecture and digest of every image."""
    return {
        signature["text"]: {
            (image["architecture"], image["sha256"])
            for variant in signature.get("variants", [signature])
            for image in variant["images"]
        }
        for signature in entry.get("signatures", [entry])
    }


def _common(given: Mapping[str, object], rebuilt: Mapping[str, object]) -> list[str]:
    return [name for name in given if name in rebuilt]


def _missing(kind: str, given: Mapping[str, Any], rebuilt: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"{kind}{name} is only in the wheel" for name in given if name not in rebuilt)
    yield from (f"{kind}{name} is only in the rebuild" for name in rebuilt if name not in given)


def _values(kind: str, given: Mapping[str, object], rebuilt: Mapping[str, object]) -> Iterator[str]:
    for name in {**given, **rebuilt}:
        if given.get(name) != rebuilt.get(name):
            yield _both(kind + name, given.get(name, "absent"), rebuilt.get(name, "absent"))


def _both(what: str, given: object, rebuilt: object) -> str:
    return f"{what} is {given} in the wheel, and {rebuilt} here"
