"""The loader and launcher that every built wheel carries a copy of.

This file gives a generated package its kernels, each read from the bundle when it is first named.
A bundle is a module's manifest and images in one run of bytes, with little-endian integers:

    magic (8 bytes) | format (u32) | index size (u32) | index | data

Importing a file costs more than running what is in it, so a first launch needs only four others:
kernel.py, elements.py, driver.py and images.py.
"""

import json
import sys

TYPE_CHECKING = False  # importing `typing` would take longer than the first launch does
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from . import manifest

FORMAT = 1
_MAGIC = b"CUBINET\0"
_HEADER = 16


class BundleError(ValueError):
    """The bytes are not a bundle that this version can read."""


def header(index_size: int, version: int) -> bytes:
    """The bytes in front of a bundle's index."""
    return _MAGIC + version.to_bytes(4, "little") + index_size.to_bytes(4, "little")


def data_offset(bundle: bytes | memoryview) -> int:
    """Where a bundle's data starts, as its header says."""
    if len(bundle) < _HEADER or bundle[:8] != _MAGIC:
        raise BundleError("This is not a cubinet bundle.")
    version = int.from_bytes(bundle[8:12], "little")
    if version != FORMAT:
        raise BundleError(
            f"The bundle has manifest format {version}, but this version of cubinet reads "
            f"format {FORMAT}. Use the cubinet that built it, or a newer one."
        )
    return _HEADER + int.from_bytes(bundle[12:_HEADER], "little")


class Directory:
    """Where each entry is. Searched as text, because parsing a thousand takes a millisecond."""

    def __init__(self, text: object) -> None:
        if not isinstance(text, str):
            raise BundleError("The bundle's manifest is damaged: it does not list its entries.")
        self._text = text
        self._parsed: dict[str, tuple[int, int]] = {}  # only once all are asked for

    def __iter__(self) -> "Iterator[str]":
        return iter(self._all())

    def __contains__(self, name: str) -> bool:
        return name.isidentifier() and f" {name}=" in self._text

    def __getitem__(self, name: str) -> tuple[int, int]:
        """The entry's offset and size."""
        if self._parsed:
            return self._parsed[name]
        if name not in self:
            raise KeyError(name)
        return _item(self._text[self._text.index(f" {name}=") :].split(maxsplit=1)[0])[1]

    def values(self) -> list[tuple[int, int]]:
        return list(self._all().values())

    def _all(self) -> dict[str, tuple[int, int]]:
        self._parsed = self._parsed or dict(map(_item, self._text.split()))
        return self._parsed


def _item(text: str) -> tuple[str, tuple[int, int]]:
    name, _, span = text.partition("=")
    offset, _, size = span.partition(",")
    try:
        return name, (int(offset), int(size))
    except ValueError:
        raise BundleError(f"The bundle's manifest is damaged at {name[:80]!r}.") from None


class Bundle:
    """An entry of `index["kernels"]` or `index["functions"]` is parsed only when asked for."""

    def __init__(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        start = data_offset(view)
        self._data = view
        self.index: dict[str, Any] = self._parse(_HEADER, start - _HEADER)
        self._data = view[start:]
        for section in "kernels", "functions":
            self.index[section] = Directory(self.index.get(section))

    def kernel(self, name: str) -> "manifest.Kernel":
        entry: manifest.Kernel = self._parse(*self.index["kernels"][name])
        return entry

    def kernel_text(self, name: str) -> bytes:
        """The entry's JSON, which is quicker to search than to parse."""
        return bytes(self._slice(*self.index["kernels"][name]))

    def function(self, name: str) -> "manifest.DeviceFunction":
        entry: manifest.DeviceFunction = self._parse(*self.index["functions"][name])
        return entry

    def image(self, image: "manifest.Image") -> memoryview:
        """The image's bytes, in place. A NUL follows them, as the driver needs for PTX."""
        if cuts := image.get("tables"):
            from .tables import pieces

            rest = self._slice(image["offset"], image["stored"] + 1)
            whole = pieces(rest, cuts, lambda cut: self._slice(cut["offset"], cut["size"]))
            return memoryview(b"".join(whole))[:-1]
        return self._slice(image["offset"], image["size"] + 1)[:-1]

    def _slice(self, offset: int, size: int) -> memoryview:
        if not 0 <= offset <= offset + size <= len(self._data):
            raise BundleError("The bundle is truncated.")
        return self._data[offset : offset + size]

    def _parse(self, offset: int, size: int) -> "Any":
        text = self._slice(offset, size)
        try:
            entry = json.loads(str(text, "utf-8"))
        except (ValueError, RecursionError) as error:
            raise BundleError(f"The bundle's manifest is damaged: {error}") from None
        if not isinstance(entry, dict):
            raise BundleError("The bundle's manifest is damaged: an entry is not an object.")
        return entry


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
            if "ufunc" in (entry := self.bundle.kernel(name)):
                from .ufuncs.functions import from_entry

                found = from_entry(self, entry)
            else:
                from .kernel import Kernel

                found = Kernel(self, entry)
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

        # The warning names the first caller outside this package and those below it.
        frame, level = sys._getframe(), 1
        while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(f"{__name__}."):
            frame, level = frame.f_back, level + 1
        # Noted afterwards: where warnings are errors, every such launch must fail.
        warnings.warn(message, FallbackWarning, stacklevel=level)
        self.warned.add(topic)


def bind(namespace: "dict[str, Any]", bundle: bytes | memoryview | None = None) -> None:
    """Serve `cuda` and the kernels of `bundle`, by default the embedded one, from `namespace`."""
    from . import _native  # only a wheel has it, and the tool reads bundles too

    module = Module(namespace, Bundle(_native.bundle if bundle is None else bundle))
    namespace.update(__getattr__=module.find, __dir__=lambda: sorted({*namespace, *module.names()}))
    if versions := module.bundle.index.get("packages"):
        from .packages import warn_of_changes

        warn_of_changes(module.name, versions)


def replace_jit(name: str) -> None:
    """Give `numba.cuda` the kernels of the module `name`, which need not have been imported."""
    from .jit import serving

    if serving.is_allowed():  # first, so that the variable also turns off a damaged wheel
        from . import _native

        serving.start(Module({"__name__": name}, Bundle(_native.bundle)))
