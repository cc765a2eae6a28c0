"""What the layers below `Module` and `Kernel` may use of them. A first launch never loads it."""

from collections.abc import Sequence
from typing import Any, Protocol

from . import manifest
from .driver import Context, Function


class Bundle(Protocol):
    index: dict[str, Any]

    def kernel(self, name: str) -> manifest.Kernel: ...
    def kernel_text(self, name: str) -> bytes: ...
    def image(self, image: manifest.Image) -> memoryview: ...


class Module(Protocol):
    name: str
    namespace: dict[str, Any]
    cpu_fallback: bool

    @property
    def bundle(self) -> Bundle: ...
    def find(self, name: str) -> object: ...
    def warn_once(self, topic: str, message: str) -> None: ...


class Kernel(Protocol):
    __name__: str
    _module: Module
    _entry: manifest.Kernel

    def _load(self, signature: int, variant: int, context: Context, /) -> Function | None: ...
    def _launches(self, signature: int, variant: int, /) -> int: ...


def name_of_place(kernel: Kernel, place: Sequence[int]) -> str:
    """An argument or a member of one, such as "pair[0]"."""
    name = kernel._entry["arguments"][place[0]]["name"]
    return name + "".join(f"[{index}]" for index in place[1:])
