"""A target makes images from IR. Only it knows a vendor's tools."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from .._model.architectures import Architecture
from .._model.manifest import Image
from .._model.program import Program, Spec
from .._support.cache import Cache


@dataclass(frozen=True)
class Compiled:
    image: Image  # what the manifest says about `code`
    code: bytes
    parameters: list[tuple[int, int]] | None = None  # offset and size, where the code states them

    @classmethod
    def of(
        cls,
        architecture: Architecture,
        code: bytes,
        parameters: list[tuple[int, int]] | None = None,
    ) -> Self:
        sha256 = hashlib.sha256(code).hexdigest()
        image: Image = {"architecture": str(architecture), "sha256": sha256, "size": len(code)}
        return cls(image, code, parameters)


@dataclass(frozen=True)
class Skipped:
    """This kind of image cannot hold the program. The build goes on, with a warning."""

    reason: str


class Target(Protocol):
    def tools(self) -> dict[str, str]:
        """The name and version of each tool that decides its images."""

    def select(self, listed: Sequence[Architecture] | None) -> Sequence[Architecture]:
        """Its own among a project's architectures, checked. With no list, its default ones."""

    def architectures_of(
        self, spec: Spec, listed: Sequence[Architecture]
    ) -> Sequence[Architecture]:
        """Those for which it compiles `spec`, in a module that is built for `listed`."""

    def cache_key(self, program: Program, architecture: Architecture) -> str | None:
        """A digest of all that decides the image, tools aside. None if that cannot be known."""

    def compile(
        self, program: Program, architecture: Architecture, cache: Cache, *, kernel: bool
    ) -> Compiled | Skipped:
        """Make one image of a kernel, or else of a device function. It runs in a worker."""
