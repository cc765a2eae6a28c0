"""What the pipeline sees of the `cpu` target."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata

from ..._model.architectures import CPU, Architecture
from ..._model.program import Program, Spec
from ..._support.cache import Cache, digest
from ..._support.errors import BuildError
from .. import Compiled
from . import compile_object


@dataclass(frozen=True)
class CpuTarget:
    triple: str | None = None  # the platform of the code, if it is not this one

    def tools(self) -> dict[str, str]:
        return {"llvmlite": metadata.version("llvmlite")}

    def select(self, listed: Sequence[Architecture] | None) -> Sequence[Architecture]:
        return [CPU] if CPU in (listed or ()) else []

    def architectures_of(
        self, spec: Spec, listed: Sequence[Architecture]
    ) -> Sequence[Architecture]:
        return [] if spec.device or spec.declaration.cpu is False else self.select(listed)

    def cache_key(self, program: Program, architecture: Architecture) -> str:
        return digest("image", program.fingerprint, architecture, self.triple)

    def compile(
        self, program: Program, architecture: Architecture, cache: Cache, *, kernel: bool
    ) -> Compiled:
        try:
            return Compiled.of(architecture, compile_object(program, self.triple))
        except BuildError as error:
            raise BuildError(
                f"{error}\nTo build it for the GPU alone, set cpu=False in cubinet.export, "
                "or cpu = false in its table in pyproject.toml."
            ) from None
