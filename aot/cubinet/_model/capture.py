"""A capture: one signature of a kernel, as it left the front end, in a file of the project.

The file is ASCII JSON with three keys: `format`, `capture`, and `sha256`, which is the digest of
`capture` as compact JSON with sorted keys. So line ends and indentation do not count. The file is
named after that digest and never changes, so folders merge by copying, with no lock.

Projects keep these files, and later releases must build them. Format 1 therefore fixes:

- The fields of `Capture` and of the dataclasses within it. A new field needs a default that says
  what older captures meant. A reader refuses a field that it does not know.
- The meaning of each marker in `markers.py`. A new meaning needs a new marker.
- The digests in `serves`, which a later run time must compute alike, or the kernel is not served.
- The IR: NVVM IR 2.0 as text, with typed pointers. Targets replace what an older GPU lacks.
"""

import hashlib
import json
import os
import re
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import __version__
from .._support.errors import BuildError
from . import json_values
from .program import Spec

FORMAT = 1
_AGAIN = "Restore it from version control, or delete it and record again."


@dataclass(frozen=True)
class Capture:
    kernel: Spec  # with one signature, and no `include_dirs` or `linked_files`
    tools: dict[str, str]  # cubinet and the front end's packages -> their versions
    # For each of the author's include folders, the headers in use: relative path -> contents.
    headers: list[dict[str, bytes]] = field(default_factory=list)

    @cached_property
    def sha256(self) -> str:
        return _checksum(json_values.dump(self))

    @property
    def stem(self) -> str:
        """The function's name, as far as a file, a symbol and a module can all take it."""
        name = re.sub(r"[^A-Za-z0-9]+", "_", self.kernel.name).lstrip("_0123456789")
        return name[:60].rstrip("_") or "kernel"


def path_of(capture: Capture, folder: Path) -> Path:
    return folder / f"{capture.stem}-{capture.sha256[:16]}.json"


def write(capture: Capture, folder: Path) -> Path:
    """The file appears whole or not at all. What a killed writer leaves, `files_in` passes over."""
    path = path_of(capture, folder)
    try:
        if read(path)[1] == capture.sha256:
            return path
    except BuildError:  # it is new, or damaged
        folder.mkdir(parents=True, exist_ok=True)
    document = {"format": FORMAT, "sha256": capture.sha256, "capture": json_values.dump(capture)}
    draft = folder / f".{uuid.uuid4().hex}.partial"
    try:
        with draft.open("x", encoding="ascii") as file:
            file.write(json.dumps(document, indent=1, sort_keys=True) + "\n")
            file.flush()
            os.fsync(file.fileno())
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def files_in(folder: Path) -> list[Path]:
    """At any depth, so that the folder of another run may be moved in whole."""
    found = (path.relative_to(folder) for path in folder.rglob("*.json"))
    return sorted(folder / p for p in found if not any(part[0] == "." for part in p.parts))


def read(path: Path) -> tuple[Capture, str]:
    """With the digest that it was stored under, which new fields do not change."""
    try:
        contents = path.read_bytes()
        document = json.loads(contents)
    except OSError as error:
        raise BuildError(f"cannot read this capture: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        if contents.startswith(b"version https://git-lfs"):
            raise BuildError("this capture is a pointer of Git LFS. Run `git lfs pull`.") from None
        raise BuildError(f"this capture is damaged: it is not JSON ({error}). {_AGAIN}") from None
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is int and number > FORMAT:
        raise _too_new(f"has format {number}")
    if number != FORMAT or "capture" not in document:
        raise BuildError("this file is not a capture. Move it out of the folder of captures.")
    if document.get("sha256") != _checksum(document["capture"]):
        raise BuildError(f"this capture is damaged: it does not match its checksum. {_AGAIN}")
    try:
        capture: Capture = json_values.load(document["capture"], Capture)
        if len(capture.kernel.signatures) != 1:
            raise ValueError("it must hold one signature")
    except json_values.UnknownKeyError as error:
        raise _too_new(f"has the key {error.args[0]!r}") from None
    except (ValueError, TypeError, LookupError) as error:
        raise BuildError(f"this capture is damaged: {error}. {_AGAIN}") from None
    return capture, document["sha256"]


def _too_new(sign: str) -> BuildError:
    return BuildError(
        f"this capture {sign}, so a newer cubinet than {__version__} has written it. "
        "Upgrade cubinet, or delete it and record again."
    )


def _checksum(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
