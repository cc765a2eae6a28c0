"""A module's own `cuda`: all of cuda.py, with a `preload` that knows the module's kernels."""

from types import ModuleType

from . import cuda
from .kernel import Kernel
from .module import Module


def namespace_for(module: Module) -> ModuleType:
    def preload(*kernels: Kernel, device: int | None = None) -> None:
        names = () if kernels else module.bundle.index["kernels"]
        cuda.preload(*kernels, *(_kernel(module, name) for name in names), device=device)

    preload.__doc__ = cuda.preload.__doc__
    namespace = ModuleType(f"{module.name}.cuda", cuda.__doc__)
    vars(namespace).update(
        preload=preload,
        __all__=cuda.__all__,
        __getattr__=lambda name: getattr(cuda, name),
        __dir__=lambda: list(cuda.__all__),
    )
    return namespace


def _kernel(module: Module, name: str) -> Kernel:
    kernel = module.namespace.get(name) or module.find(name)
    assert isinstance(kernel, Kernel)
    return kernel
