"""Give a generated package its kernels, each read from the bundle when it is first named."""

import sys

from . import _native
from .bundle import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Module:
    """What the kernels of one bundle share."""

    def __init__(self, namespace: "dict[str, Any]", bundle: Bundle) -> None:
        self.namespace = namespace
        self.bundle = bundle
        self.name: str = namespace.get("__name__", bundle.index["module"])
        self.warned: set[str] = set()
        self.cpu_fallback = False

    def names(self) -> list[str]:
        return [*self.bundle.index["kernels"], *self.bundle.index["functions"], "cuda"]

    def find(self, name: str) -> object:
        found: object
        if name in self.bundle.index["kernels"]:
            from .kernel import Kernel

            found = Kernel(self, self.bundle.kernel(name))
        elif name in self.bundle.index["functions"]:
            from .exports import DeviceFunction

            found = DeviceFunction(self, self.bundle.function(name))
        elif name == "__all__":
            found = self.names()
        elif name == "cuda":
            from .namespace import namespace_for

            found = namespace_for(self)
        else:
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
        return self.namespace.setdefault(name, found)  # racing threads all get the first

    def warn_once(self, topic: str, message: str) -> None:
        if topic in self.warned:
            return
        import warnings

        from .errors import FallbackWarning

        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        # Noted afterwards: where warnings are errors, every such launch must fail.
        warnings.warn(message, FallbackWarning, stacklevel=level)
        self.warned.add(topic)


def bind(namespace: "dict[str, Any]", bundle: bytes | memoryview | None = None) -> None:
    """Serve `cuda` and the kernels of `bundle`, by default the embedded one, from `namespace`."""
    module = Module(namespace, Bundle(_native.bundle if bundle is None else bundle))
    namespace.update(__getattr__=module.find, __dir__=lambda: sorted({*namespace, *module.names()}))
