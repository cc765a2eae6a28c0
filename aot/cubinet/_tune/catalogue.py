"""The project's signatures, in a folder that lasts for one run. A wheel holds no IR to compile."""

import fcntl
import json
import os
import pickle
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .._model.manifest import Serves
from .._model.program import Spec
from .._model.tuning import code_of
from .._support.errors import BuildError

VARIABLE = "_CUBINET_TUNE"  # names the folder

# A bundle, and for each entry the symbol and the object of its `cpu` code.
Code = tuple[bytes, dict[str, tuple[str, bytes]]]


@dataclass(frozen=True)
class Item:
    """One signature of the project."""

    module: str
    kernel: str
    signature: str
    code: str  # from `code_of`
    content: str  # these two as in `Serves`; empty if it has none
    types: list[str]

    @property
    def label(self) -> str:
        return f"{self.kernel}{self.signature}"


@dataclass(frozen=True)
class Trial:
    """A signature, compiled for one architecture."""

    refusal: str = ""  # why it cannot be timed. It completes "... because", and the rest is empty.
    builds: list[Code] = field(default_factory=list)  # without tuning; then with all candidates
    sums: bool = False  # atomics add floats, in an order that is not fixed


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        index = json.loads((folder / "index.json").read_bytes())
        self.items = [Item(**fields) for fields in index["items"]]
        self.architectures: list[str] = index["architectures"]
        self._sources: dict[str, dict[str, str]] = index["sources"]
        self._python, self._path = index["python"], index["path"]

    @classmethod
    def create(
        cls,
        folder: Path,
        specs: dict[str, list[Spec]],
        sources: dict[str, dict[str, str]],
        architectures: Sequence[object],
    ) -> "Catalogue":
        """`specs` and `sources` are by module."""
        items = [item for name in specs for spec in specs[name] for item in add(folder, name, spec)]
        index = {
            "items": list(map(asdict, items)),
            "architectures": list(map(str, architectures)),
            "sources": sources,
            "python": sys.executable,
            "path": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        (folder / "index.json").write_text(json.dumps(index))
        return cls(folder)

    def find(
        self, manifest: dict[str, Any], kernel: str, signature: str, serves: Serves | None
    ) -> list[Item]:
        """What a launched signature may be. The project may have declared wider types for it."""
        wanted = manifest["module"], kernel, signature
        named = [
            item for item in self.items if (item.module, item.kernel, item.signature) == wanted
        ]
        if not serves:  # its content cannot be compared, so all its module must be up to date
            sources = self._sources.get(manifest["module"], {})
            return named if sources.items() <= manifest.get("sources", {}).items() else []
        alike = [item for item in self.items if item.content == serves["content"]]
        typed = [item for item in alike if item.types == serves["types"]]
        return [item for item in typed if item in named] or typed or alike

    def trial(self, item: Item, architecture: str, *, mapped: bool) -> Trial:
        """Of the processes that ask at once, one compiles it. `architecture` is the GPU's own."""
        path = self.folder / f"{item.code}-{architecture}{'-mapped' * mapped}.trial"
        with locked(path.with_suffix(".lock")):
            if not path.exists():
                self._compile([item.code, architecture, str(int(mapped)), path.name])
        trial: Trial = pickle.loads(path.read_bytes())
        return trial

    def _compile(self, arguments: list[str]) -> None:
        environment = os.environ | {"PYTHONPATH": self._path}
        environment.pop("_CUBINET_RUN", None)
        command = [self._python, "-P", "-m", f"{__package__}.trials", str(self.folder), *arguments]
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode:
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise BuildError(f"its candidates did not compile ({last or done.returncode})")


def add(folder: Path, module: str, spec: Spec) -> list[Item]:
    items = []
    for lowered in [] if spec.device or spec.ufunc else spec.signatures:
        code, serves = code_of(spec, lowered), lowered.serves
        store(folder / f"{code}.spec", replace(spec, signatures=[lowered]))
        content, types = (serves["content"], serves["types"]) if serves else ("", [])
        items.append(Item(module, spec.name, lowered.text, code, content, types))
    return items


def store(path: Path, value: object) -> None:
    draft = path.with_name(uuid.uuid4().hex)
    draft.write_bytes(pickle.dumps(value))
    draft.replace(path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """`path` is a folder, or a file to create."""
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        with suppress(OSError):  # some shared file systems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        with suppress(OSError):  # closing would not do, if another thread has forked meanwhile
            fcntl.flock(handle, fcntl.LOCK_UN)
        os.close(handle)
