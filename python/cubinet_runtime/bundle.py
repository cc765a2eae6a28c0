"""Read a bundle: a module's manifest and images in one run of bytes.

magic (8 bytes) | format (u32) | index size (u32) | index | data
"""

import json

TYPE_CHECKING = False  # importing `typing` would take longer than the first launch does
if TYPE_CHECKING:
    from typing import Any

MAGIC = b"CUBINET\0"
FORMAT = 1
_HEADER = 16


class BundleError(ValueError):
    """The bytes are not a bundle that this version can read."""


class Bundle:
    """An entry of `index["kernels"]` or `index["functions"]` is parsed only when asked for."""

    def __init__(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        if len(view) < _HEADER or view[:8] != MAGIC:
            raise BundleError("This is not a cubinet bundle.")
        version = int.from_bytes(view[8:12], "little")
        if version != FORMAT:
            raise BundleError(
                f"The bundle has manifest format {version}, but this version of cubinet reads "
                f"format {FORMAT}. Use the cubinet that built it, or a newer one."
            )
        size = int.from_bytes(view[12:16], "little")
        self._data = view[_HEADER:]
        self.index = self._parse(0, size)
        self._data = self._data[size:]

    def kernel(self, name: str) -> "dict[str, Any]":
        return self._parse(*self.index["kernels"][name])

    def function(self, name: str) -> "dict[str, Any]":
        return self._parse(*self.index["functions"][name])

    def image(self, image: "dict[str, Any]") -> memoryview:
        """The image's bytes, in place. A NUL follows them, as the driver needs for PTX."""
        return self._slice(image["offset"], image["size"] + 1)[:-1]

    def _slice(self, offset: int, size: int) -> memoryview:
        if not 0 <= offset <= offset + size <= len(self._data):
            raise BundleError("The bundle is truncated.")
        return self._data[offset : offset + size]

    def _parse(self, offset: int, size: int) -> "dict[str, Any]":
        text = self._slice(offset, size)
        try:
            entry = json.loads(str(text, "utf-8"))
        except (ValueError, RecursionError) as error:
            raise BundleError(f"The bundle's manifest is damaged: {error}") from None
        if not isinstance(entry, dict):
            raise BundleError("The bundle's manifest is damaged: an entry is not an object.")
        return entry
