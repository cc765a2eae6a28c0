"""A module's own `cuda`: all of cuda.py, with a `preload` that knows the module's kernels."""

from types import ModuleType

from . import cuda, routing
from .kernel import Kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .interfaces import Module


def namespace_for(module: "Module") -> ModuleType:
    routing.served = module

    def find(name: str) -> object:
        return vars(namespace).setdefault(name, getattr(cuda, name))

    def preload(*kernels: Kernel, device: int | None = None) -> None:
        names = () if kernels else module.bundle.index["kernels"]
        cuda.preload(*kernels, *(_kernel(module, name) for name in names), device=device)

    preload.__doc__ = cuda.preload.__doc__
    namespace = ModuleType(f"{module.name}.cuda", cuda.__doc__)
    vars(namespace).update(
        preload=preload,
        __all__=cuda.__all__,
        __getattr__=find,
        __dir__=lambda: list(cuda.__all__),
    )
    return namespace


def _kernel(module: "Module", name: str) -> Kernel:
    kernel = module.namespace.get(name) or module.find(name)
    assert isinstance(kernel, Kernel)
    return kernel
