"""Captures as a second source of lowered kernels. No front end runs for them."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .._frontends.numba_cuda import include_dirs
from .._ir import symbol_names
from .._ir.parser import ParseError, parse
from .._model import capture as stored
from .._model.capture import Capture
from .._model.program import Advice, Lowered, LoweredModule, Spec
from .._model.settings import ModuleSettings
from .._model.sightings import Case
from .._support.cache import digest
from .._support.errors import BuildError, context

_AGAIN = "Make some with `cubinet record --capture {} -- COMMAND`."


@contextmanager
def added_to(named: LoweredModule, module: ModuleSettings, root: Path) -> Iterator[LoweredModule]:
    """`named` with the module's captures. The headers that they hold are on disk meanwhile."""
    captures, found = _read(module, root)
    if not captures and not named.specs:
        raise BuildError(f"{module.name} has no kernel to compile: {found.advice[0].message}")
    with tempfile.TemporaryDirectory() as scratch:
        specs = _specs(captures, named.specs, Path(scratch))
        yield LoweredModule(
            sorted([*named.specs, *specs], key=lambda spec: spec.name),
            named.advice + found.advice,
            dict(sorted((named.sources | found.sources).items())),
            named.dependencies + found.dependencies,
            named.packages,
        )


def _read(module: ModuleSettings, root: Path) -> tuple[list[Capture], LoweredModule]:
    """The captures, in an order that their files' names do not decide, and what was read."""
    captures, found = {}, LoweredModule([], [], {}, [])
    for folder in module.captures:
        shown = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else str(folder)
        if not folder.is_dir():
            raise BuildError(
                f"'captures' names {shown!r}, and there is no such folder. {_AGAIN.format(shown)}"
            )
        files = stored.files_in(folder)
        if not files:
            found.advice.append(Advice(f"{shown} holds no captures. {_AGAIN.format(shown)}"))
        # A folder's time changes when a file comes or goes.
        found.dependencies.extend(map(str, sorted({folder, *files, *(f.parent for f in files)})))
        for path in files:
            with context(f"{shown}/{path.relative_to(folder)}"):
                capture, sha256 = stored.read(path)
            spec = capture.kernel
            if spec.signatures[0].optimize and not (module.optimize or spec.declaration.optimize):
                raise BuildError(
                    f"{module.name} has optimize = false, but {shown}/{path.name} was recorded "
                    f"with the optimiser on. Delete {shown}, and record again."
                )
            captures[sha256] = capture
            inside = path.is_relative_to(root)
            found.sources[path.relative_to(root).as_posix() if inside else path.name] = sha256
    return [captures[key] for key in sorted(captures)], found


def _specs(captures: list[Capture], named: list[Spec], scratch: Path) -> list[Spec]:
    """A kernel for each content. Its name shows that, so none is taken for another by name."""
    seen = {_identity(lowered, []) for spec in named for lowered in spec.signatures}
    kernels: dict[str, Spec] = {}
    cases: dict[tuple[str, str], dict[str, Case]] = {}  # what all captures of a signature saw
    for capture in captures:
        lowered = capture.kernel.signatures[0]
        cases.setdefault(_identity(lowered, capture.headers), {}).update(
            (digest([sorted(size.items()) for size in case]), case) for case in lowered.seen
        )
    for number, capture in enumerate(sorted(captures, key=_versions, reverse=True)):
        spec, lowered = capture.kernel, capture.kernel.signatures[0]
        content, types = identity = _identity(lowered, capture.headers)
        if identity in seen:  # recorded again, with newer tools or after it moved in its file
            continue
        seen.add(identity)
        lowered = replace(lowered, seen=[case for _, case in sorted(cases[identity].items())])
        name = f"{capture.stem}_{content[:8]}"
        with context(spec.where(lowered.text)):
            lowered = _renamed(lowered, f"{name}_{types[:8]}")
            if lowered.program.links:
                folders = include_dirs() + _unpacked(capture.headers, scratch / str(number))
                lowered = replace(lowered, program=replace(lowered.program, include_dirs=folders))
        outline = replace(spec, name=name, signatures=[], from_capture=True)
        kernels.setdefault(name, outline).signatures.append(lowered)
    for spec in kernels.values():
        spec.signatures.sort(key=lambda lowered: lowered.text)
    return list(kernels.values())


def _identity(lowered: Lowered, headers: list[dict[str, bytes]]) -> tuple[str, str]:
    """Digests of the kernel's content, and of the signature."""
    if lowered.serves:
        return digest(lowered.serves["content"], headers), digest(lowered.serves["types"])
    return digest(lowered.program.fingerprint, headers), digest(lowered.text)


def _versions(capture: Capture) -> list[list[int]]:
    versions = (capture.tools.get(name, "") for name in ("cubinet", "numba-cuda", "numba"))
    return [[*map(int, re.findall(r"[0-9]+", version))] for version in versions]


def _renamed(lowered: Lowered, entry: str) -> Lowered:
    """Kernels from one factory have one name, and each needs a symbol of its own."""
    program = lowered.program
    try:
        modules = [symbol_names.moved(parse(m), program.entry, entry) for m in program.modules]
    except ParseError as error:
        raise BuildError(f"its capture holds IR that is not valid: {error}") from None
    return replace(lowered, program=replace(program, entry=entry, modules=tuple(map(str, modules))))


def _unpacked(headers: list[dict[str, bytes]], scratch: Path) -> tuple[str, ...]:
    folders = []
    for number, files in enumerate(headers):
        depth = max((Path(name).parts.count("..") for name in files), default=0)
        folder = scratch.joinpath(str(number), *["_"] * depth)  # room for "../common.h"
        folder.mkdir(parents=True)
        for name, contents in files.items():
            if Path(name).is_absolute():
                raise BuildError(f"its capture holds a header with the absolute path {name}.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        folders.append(str(folder))
    return tuple(folders)
