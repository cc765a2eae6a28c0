"""What ufuncs and reductions share: their kernels, their kept routes, and how they show."""

from __future__ import annotations

from .. import routing
from ..kernel import Kernel
from .loops import Loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..interfaces import Module
    from ..manifest import Kernel as Entry

_MOST_ROUTES = 1024
_REDUCTION_NAMES = ("arr", "", "res", "init", "", "geometry")


class Function:
    def __init__(self, module: Module, entry: Entry) -> None:
        routing.served = module  # a result may be one of the host API's arrays
        self.__name__: str = entry["name"]
        self.__qualname__ = self.__name__
        self.__module__ = module.name
        self.__doc__ = entry["doc"] or None
        self._module, self._entry, self._ufunc = module, entry, entry["ufunc"]
        self._loops = [Loop(each) for each in self._ufunc["loops"]]
        self._names = [each["name"] for each in entry["arguments"][: len(self._ufunc["cores"])]]
        self._block = (entry["block"] or [1])[0]
        self._types = {each["text"]: each["types"] for each in entry["signatures"]}
        self._kernels: dict[str, Kernel] = {}
        self._routes: dict[object, Any] = {}
        self._reducer: Kernel | None = None  # any that reduces, to read the arguments with

    @property
    def signatures(self) -> tuple[str, ...]:
        """The types that it was compiled for."""
        return tuple(loop.text for loop in self._loops)

    def info(self, device: int | None = None) -> list[dict[str, Any]]:
        """As a kernel's `info`, for each of the kernels that it launches."""
        return [row for kernel in self._all_kernels() for row in kernel.info(device)]

    def _writes(self, loop: Loop, position: int) -> bool:
        """Whether that loop may write the operand."""
        return self._types[loop.kernels["strided"]][position].get("written", True)

    def _all_kernels(self) -> Sequence[Kernel]:
        return [self._kernel(each["text"]) for each in self._entry["signatures"]]

    def _kernel(self, text: str) -> Kernel:
        """A kernel of that signature alone, whose errors use the names that the caller knows."""
        if text not in self._kernels:
            names = [*self._names, *self._names[: self._ufunc["inputs"]], "geometry"]
            if any(loop.kernels.get("reduce") == text for loop in self._loops):
                names = list(_REDUCTION_NAMES)
            entry = self._entry.copy()
            entry["arguments"] = [{"name": name} for name in names]
            entry["signatures"] = [each for each in entry["signatures"] if each["text"] == text]
            self._kernels.setdefault(text, Kernel(self._module, entry))
        return self._kernels[text]

    def _keep(self, key: object, route: Any) -> Any:
        if len(self._routes) >= _MOST_ROUTES:
            self._routes.clear()
        self._routes[key] = route
        return route

    def __reduce__(self) -> str:
        return self.__name__
