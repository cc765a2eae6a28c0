"""Under `cubinet run`, give an exported function all that its kernel in a wheel has."""

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from numba.cuda.core.compiler_lock import global_compiler_lock

from ...._model.declaration import Declaration
from ...._support.errors import BuildError, context
from .. import signatures
from .dispatcher import LiveDispatcher

Compile = Callable[[Any, Sequence[tuple[Any, ...]]], Any]  # a dispatcher's signatures -> a kernel


class ExportableDispatcher(LiveDispatcher):
    """Launches by its declared signatures, as in a wheel. Without any, by Numba's types."""

    _cubinet_declaration: Declaration | None = None
    _compile_kernel: Compile
    _kernel_class: type

    @functools.lru_cache  # noqa: B019  (as Numba's `configure` is; a hit runs no Python)
    def __getitem__(self, config: Any) -> Any:
        if self._cubinet_declaration is None:
            return super().__getitem__(config)
        return functools.partial(self._launch, lambda kernel: kernel[config])

    def forall(self, *args: Any, **kwargs: Any) -> Any:
        if self._cubinet_declaration is None:
            return super().forall(*args, **kwargs)
        return functools.partial(self._launch, lambda kernel: kernel.forall(*args, **kwargs))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._cubinet_declaration is None or self.targetoptions.get("device"):
            return super().__call__(*args, **kwargs)
        return (self._declared_kernel() or self._kernel_for(args, kwargs))(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        known = hasattr(self._kernel_class, name) or name in ("_entry", "_module")
        if self._cubinet_declaration is None or name.startswith("__") or not known:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if (kernel := self._declared_kernel()) is None:
            raise AttributeError(f"{self.__name__}.{name} needs the kernel to have a signature.")
        return getattr(kernel, name)

    def _declared_kernel(self) -> Any:
        """The kernel with all declared signatures, compiled at its first use, or None."""
        if "_cubinet_kernel" not in vars(self):
            with global_compiler_lock:
                declared = self._signatures()
                self._cubinet_kernel = self._compile_kernel(self, declared) if declared else None
        return self._cubinet_kernel

    def _signatures(self) -> list[tuple[Any, ...]]:
        assert self._cubinet_declaration
        with context(self.__name__):
            found = [signatures.Signature(*pair) for pair in self.declared]
            found += signatures.expand(self._cubinet_declaration, self.py_func)
            if not found and self.py_func.__annotations__:
                try:
                    found += signatures.from_annotations(self.py_func)
                except BuildError:  # they are for a reader, and not Numba's types
                    return []
            return list(
                dict.fromkeys(signatures.complete(s, self.py_func).arguments for s in found)
            )

    def _kernel_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The kernel for the types that Numba gives these arguments."""
        parameters = inspect.signature(self.py_func)
        own = {k: v for k, v in kwargs.items() if k != "stream" or k in parameters.parameters}
        bound = parameters.bind(*args, **own)
        bound.apply_defaults()
        types = tuple(map(self.typeof_pyval, bound.arguments.values()))
        kernels = self.__dict__.setdefault("_cubinet_kernels", {})
        if types not in kernels:
            with global_compiler_lock:
                kernels[types] = self._compile_kernel(self, [types])
        return kernels[types]

    def _launch(self, configure: Callable[[Any], Any], /, *args: Any, **kwargs: Any) -> Any:
        if (declared := self._declared_kernel()) is not None:
            try:
                return configure(declared)(*args, **kwargs)
            except TypeError as error:
                if getattr(error, "_reason", None) != "no_signature" or not self._can_compile:
                    raise
                message = f"A wheel would refuse this launch, which Numba allows. {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return configure(self._kernel_for(args, kwargs))(*args, **kwargs)


ExportableDispatcher.__name__ = LiveDispatcher.__name__


def dispatcher_class(compile_: Compile, kernel_class: type) -> type[LiveDispatcher]:
    """The class for `@cuda.jit` to use, once it knows who compiles, and what that gives."""
    ExportableDispatcher._compile_kernel = staticmethod(compile_)
    ExportableDispatcher._kernel_class = kernel_class
    return ExportableDispatcher
