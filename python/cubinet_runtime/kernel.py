"""The object that a module's user launches. The launch itself is in C."""

from . import _native
from .plan import plan_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from .loader import Function, Library
    from .module import Module


class Kernel(_native.KernelBase):
    """A compiled kernel: `k[grid, block, stream, shmem](...)`, `k.forall(n)(...)` or `k(...)`."""

    def __new__(cls, module: "Module", entry: "dict[str, Any]") -> "Self":
        return super().__new__(cls, plan_for(entry))

    def __init__(self, module: "Module", entry: "dict[str, Any]") -> None:
        self.__name__: str = entry["name"]
        self.__qualname__ = self.__name__
        self.__module__ = module.name
        self.__doc__ = entry["doc"] or None
        self._module = module
        self._entry = entry
        self._libraries: dict[tuple[str, str], Library] = {}  # by entry and architecture
        self._functions: dict[tuple[str, int], Function] = {}  # by entry and context

    @property
    def signatures(self) -> tuple[str, ...]:
        """The argument types that it was compiled for."""
        return tuple(signature["text"] for signature in self._entry["signatures"])

    def info(self, device: int | None = None) -> "list[dict[str, Any]]":
        """For each signature: the image that runs on `device` and why, and what it needs."""
        from .info import describe

        return describe(self, device)

    def image(
        self, architecture: str, signature: str | None = None, variant: str = "general"
    ) -> bytes:
        """The cubin, PTX or LTO-IR for an architecture such as "sm_90", "compute_90" or "lto_90".

        `signature` is one of `signatures`, and is needed if there are several.
        """
        from .exports import kernel_image

        return kernel_image(self, architecture, signature, variant)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        arguments = ", ".join(argument["name"] for argument in self._entry["arguments"])
        return f"<kernel {self.__module__}.{self.__name__}({arguments})>"
