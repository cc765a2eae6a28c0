"""Compiled code as bytes, for programs that link or launch it themselves."""

from typing import TypeVar

from . import manifest
from .interfaces import Kernel, Module

_T = TypeVar("_T")


class DeviceFunction:
    """A device function with the C ABI. It cannot be launched; link its image into a kernel."""

    def __init__(self, module: Module, entry: manifest.DeviceFunction) -> None:
        self.__name__: str = entry["name"]
        self.__qualname__ = self.__name__
        self.__module__ = module.name
        self.__doc__ = entry["doc"] or None
        self._module = module
        self._entry = entry

    @property
    def signatures(self) -> tuple[str, ...]:
        """The one signature that it was compiled for."""
        return (self._entry["text"],)

    def image(self, architecture: str) -> bytes:
        """The PTX or LTO-IR for an architecture such as "compute_90" or "lto_90"."""
        return _image(self, self._entry["images"], architecture)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<device function {self.__module__}.{self.__name__}>"


def kernel_image(kernel: Kernel, architecture: str, signature: str | None, variant: str) -> bytes:
    signatures = {each["text"]: each for each in kernel._entry["signatures"]}
    if signature is None and len(signatures) == 1:
        (signature,) = signatures
    variants = _pick(kernel, "signature", signature, signatures)["variants"]
    images = _pick(kernel, "variant", variant, {each["name"]: each for each in variants})["images"]
    return _image(kernel, images, architecture)


def _image(
    owner: Kernel | DeviceFunction, images: list[manifest.Image], architecture: str
) -> bytes:
    stored = {image["architecture"]: image for image in images if "offset" in image}
    return bytes(owner._module.bundle.image(_pick(owner, "image", architecture.lower(), stored)))


def _pick(owner: Kernel | DeviceFunction, what: str, key: str | None, choices: dict[str, _T]) -> _T:
    if key is not None and key in choices:
        return choices[key]
    problem = f"needs a {what} to be named" if key is None else f"has no {what} {key!r}"
    listed = ", ".join(map(repr, choices)) or "none"
    raise ValueError(f"{owner.__name__} {problem}. It has: {listed}.")
