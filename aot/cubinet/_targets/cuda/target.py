"""What the pipeline sees of the `cuda` target."""

from collections.abc import Sequence

from ..._model import architectures
from ..._model.architectures import Architecture
from ..._model.program import Spec
from . import compilers, images

_LINKABLE = ("compute", "lto")
_KINDS = ("sm", *_LINKABLE)


class CudaTarget:
    cache_key = staticmethod(images.cache_key)
    compile = staticmethod(images.compile_image)

    def tools(self) -> dict[str, str]:
        return compilers.toolkit().versions

    def select(self, listed: Sequence[Architecture] | None) -> Sequence[Architecture]:
        toolkit = compilers.toolkit()
        own = _own(listed) if listed else architectures.default(toolkit.architectures)
        architectures.check(own, toolkit.architectures, "{}.{}".format(*toolkit.version))
        return own

    def architectures_of(
        self, spec: Spec, listed: Sequence[Architecture]
    ) -> Sequence[Architecture]:
        if not spec.device:
            return _own(listed)
        # A device function is only ever linked, and a linker retargets it to any newer GPU.
        major, minor = architectures.oldest_capability(listed)
        oldest = [Architecture(kind, 10 * major + minor) for kind in _LINKABLE]
        return architectures.ordered([*oldest, *(a for a in listed if a.kind in _LINKABLE)])


def _own(listed: Sequence[Architecture]) -> list[Architecture]:
    return [architecture for architecture in listed if architecture.kind in _KINDS]
