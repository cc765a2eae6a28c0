"""A module's own `cuda`: all of cuda.py, with a `preload` that knows the module's kernels."""

from types import ModuleType

from . import cuda, routing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .interfaces import Module


def namespace_for(module: "Module") -> ModuleType:
    routing.served = module

    def find(name: str) -> object:
        return vars(namespace).setdefault(name, getattr(cuda, name))

    def preload(*kernels: object, device: int | None = None) -> None:
        names = () if kernels else module.bundle.index["kernels"]
        named = (*kernels, *(module.namespace.get(name) or module.find(name) for name in names))
        cuda.preload(*(kernel for each in named for kernel in _kernels_of(each)), device=device)

    preload.__doc__ = cuda.preload.__doc__
    namespace = ModuleType(f"{module.name}.cuda", cuda.__doc__)
    vars(namespace).update(
        preload=preload,
        __all__=cuda.__all__,
        __getattr__=find,
        __dir__=lambda: list(cuda.__all__),
    )
    return namespace


def _kernels_of(given: "Any") -> "Any":
    """A ufunc has several."""
    return given._all_kernels() if hasattr(given, "_all_kernels") else [given]
