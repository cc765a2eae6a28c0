"""The build cache: values under the digest of everything that decides them.

It only ever saves time. An entry that is damaged or cannot be read is a miss, and one that cannot
be written is dropped. Entries appear by rename, so builds need no lock and may be killed.
"""

import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Value = TypeVar("Value")


def digest(*parts: object) -> str:
    """A digest of plain values, whose `repr` must hold all that matters about them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def tool_sources() -> list[Path]:
    """Every file of cubinet itself. A change in any of them may change a kernel."""
    paths = Path(__file__).parents[1].rglob("*")
    return sorted(path for path in paths if path.parent.name != "__pycache__" and path.is_file())


def directory() -> Path | None:
    """The folder of the user's cache, or None if there can be none."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    try:
        return (
            Path(os.environ.get("CUBINET_CACHE_DIR") or f"{home}/cubinet").expanduser().absolute()
        )
    except RuntimeError:  # a container's user may have no home
        return None


@dataclass(frozen=True)
class Cache:
    directory: Path | None = None  # None keeps nothing
    salt: str = ""

    @classmethod
    def open(cls, tools: Mapping[str, str]) -> "Cache":
        """The user's cache, holding what these tools and this very cubinet have made."""
        if (folder := directory()) is None:
            return cls()
        own_code = [path.read_bytes() for path in tool_sources()]
        salt = digest(sorted(tools.items()), sys.version, os.uname().machine, own_code)
        return cls(folder, salt)

    def get(self, key: str) -> Any:
        if (path := self._path(key)) is None:
            return None
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        seal, payload = entry[:32], entry[32:]
        return pickle.loads(payload) if seal == _seal(path, payload) else None

    def put(self, key: str, value: object) -> None:
        if (path := self._path(key)) is None:
            return
        payload = pickle.dumps(value)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch, "entry")
                draft.write_bytes(_seal(path, payload) + payload)
                draft.replace(path)

    def fetch(self, key: str, make: Callable[[], Value]) -> Value:
        value: Value | None = self.get(key)
        if value is None:
            value = make()
            self.put(key, value)
        return value

    def _path(self, key: str) -> Path | None:
        name = digest(self.salt, key)
        return None if self.directory is None else self.directory / name[:2] / name[2:]


def _seal(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()
