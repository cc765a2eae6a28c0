"""The whole run time of a pure wheel: its names import, and every use says why it cannot run.

The wheel has this file as its `_runtime/__init__.py`. An installer also picks that wheel for a
Python that is too old for the real one, so this file keeps to Python 3.8.
"""

from __future__ import annotations

import functools
import sys
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn


class CudaError(RuntimeError):
    """As in a real wheel, like the classes after it, so that `except` clauses need no change."""

    call = code = name = None
    advice = ""
    sticky = False

    @property
    def msg(self) -> str:
        return str(self)


class UnavailableError(CudaError): ...


class DriverNotFoundError(UnavailableError): ...


class DriverTooOldError(UnavailableError): ...


class NoDeviceError(UnavailableError): ...


class ForkError(UnavailableError): ...


class NoImageError(CudaError): ...


class CheckError(RuntimeError): ...


class FallbackWarning(RuntimeWarning): ...


CudaAPIError = CudaDriverError = CudaRuntimeError = CudaError
CudaSupportError = UnavailableError

# These only prepare a launch, which a library may do as it is imported.
_PREPARING = ("forall", "torch_op", "jax_op")


def _reason(module: str) -> str:
    return (
        f"{module} comes from a pure Python build, which has no compiled kernels. They need "
        "Linux and CPython 3.11 or newer with the GIL, and this is Python "
        f"{sys.version_info[0]}.{sys.version_info[1]} on {sys.platform}. On such a system, "
        "install the package's Linux wheel, or build it for other architectures than 'none'."
    )


class Absent:
    """Stands for a kernel or a part of `cuda`, and for any attribute of one."""

    def __init__(self, module: str, name: str) -> None:
        self.__module__ = module
        self.__name__ = self.__qualname__ = name

    def _refuse(self, /, *args: object, **kwargs: object) -> NoReturn:
        raise UnavailableError(f"{self.__name__} cannot run: {_reason(self.__module__)}")

    __call__ = __iter__ = __len__ = __enter__ = __exit__ = __index__ = _refuse

    def __bool__(self) -> bool:
        if "." in self.__name__:  # an attribute, whose value is unknown
            self._refuse()
        return True

    def __getitem__(self, configuration: object) -> Absent:
        return self

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(f"{self!r} has no attribute {name!r}")
        if name in _PREPARING:
            return lambda *args, **kwargs: self
        return Absent(self.__module__, f"{self.__name__}.{name}")

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __or__(self, other: object) -> Any:  # in an annotation
        from typing import Union

        return Union[self, other]  # noqa: UP007

    __ror__ = __or__

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<{self.__module__}.{self.__name__}, not compiled>"


def _cuda(module: str, names: list[str]) -> ModuleType:
    def require_context(function: Callable[..., object]) -> Callable[..., object]:
        absent = Absent(module, getattr(function, "__name__", "it"))
        return functools.wraps(function)(lambda *args, **kwargs: absent())

    cuda = ModuleType(f"{module}.cuda")
    vars(cuda).update(
        {name: globals().get(name) or Absent(module, f"cuda.{name}") for name in names},
        __all__=names,
        is_available=lambda: False,
        detect=lambda: False,
        cuda_error=lambda: _reason(module),
        replace_jit=lambda: None,
        require_context=require_context,
        is_cuda_array=lambda obj: hasattr(obj, "__cuda_array_interface__"),
    )
    return cuda


def bind(namespace: dict[str, Any], names: list[str], complete: bool, cuda: list[str]) -> None:
    """Fill a module's `namespace`. Unless its `names` are `complete`, it has any other too."""
    module = namespace["__name__"]

    def find(name: str) -> object:
        if complete or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return namespace.setdefault(name, Absent(module, name))

    namespace.update({name: Absent(module, name) for name in names})
    namespace.update(cuda=_cuda(module, cuda), __all__=[*names, "cuda"], __getattr__=find)
