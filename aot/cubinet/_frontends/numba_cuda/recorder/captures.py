"""`cubinet record --capture`: store each kernel as it leaves the front end."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cubinet_runtime.jit import content

from .... import __version__
from ...._model import capture, sightings
from ...._model.program import Lowered, Spec
from ...._support.cache import Cache
from ...._support.paths import Locations
from .. import links, live, tools
from ..cache_key import served_by
from . import log


@dataclass(frozen=True)
class Capturer:
    root: Path
    folder: Path
    optimize: bool  # the module's setting
    # By the dispatcher's id and the types: the latest capture, and its file if that was new.
    _stored: dict[object, tuple[capture.Capture, Path | None]] = field(default_factory=dict)

    def store(self, kernel: Any, arguments: tuple[Any, ...], spec: Spec) -> None:
        use = log.use_of(kernel, arguments, Locations(self.root))
        with log.noting_problems(use):
            if not self.optimize and spec.declaration.optimize is None:
                spec = live.lower_signature(
                    kernel, arguments, (7, 5), Cache(), self.root, optimize=False
                )
            (lowered,) = spec.signatures
            try:
                lowered = replace(lowered, serves=served_by(lowered, kernel, arguments, live=True))
            except content.OpaqueError as error:
                lowered, use.remark = replace(lowered, serves=None), f"{error}."
            self._write((id(kernel), arguments), _portable(spec, lowered))
        log.write(use)

    def store_values(self, kernel: Any, arguments: tuple[Any, ...], case: sightings.Case) -> None:
        """Put a capture that also holds this case in the place of the one written before."""
        if (key := (id(kernel), arguments)) not in self._stored:
            return
        before, own = self._stored[key]
        (lowered,) = before.kernel.signatures
        lowered = replace(lowered, seen=sorted([*lowered.seen, case], key=repr))
        with suppress(OSError):  # the capture works without it
            self._write(key, replace(before, kernel=replace(before.kernel, signatures=[lowered])))
            if own:
                own.unlink(missing_ok=True)

    def _write(self, key: object, made: capture.Capture) -> None:
        is_new = not capture.path_of(made, self.folder).exists()
        path = capture.write(made, self.folder)
        self._stored[key] = made, path if is_new else None


def _portable(spec: Spec, lowered: Lowered) -> capture.Capture:
    bare = replace(lowered, program=replace(lowered.program, include_dirs=()), linked_files=[])
    versions = tools() | {"cubinet": __version__}
    return capture.Capture(replace(spec, signatures=[bare]), versions, _headers(lowered))


def _headers(lowered: Lowered) -> list[dict[str, bytes]]:
    """Each goes with the include folder from which the way to it climbs least."""
    numbas = set(map(str, links.numba_include_dirs()))
    folders = [folder for folder in lowered.program.include_dirs if folder not in numbas]
    headers: list[dict[str, bytes]] = [{} for _ in folders]
    linked = {(item.name, item.data) for item in lowered.program.links if item.kind != "cu"}
    for path in map(Path, lowered.linked_files if folders else ()):
        ways = [os.path.relpath(path, folder) for folder in folders]
        climbs = [Path(way).parts.count("..") for way in ways]
        contents = path.read_bytes()
        for files, way, climb in zip(headers, ways, climbs, strict=True):
            if climb == min(climbs) and (path.name, contents) not in linked:
                files[way] = contents
    return headers
