"""Write a bundle: the run time's header, then an index, then the data.

The index is the manifest as JSON, with each entry of `kernels` and `functions` moved into the data
as JSON of its own, so that a module of a thousand kernels parses only those that it launches. In
the index, each of the two is one string with ` name=offset,size` for every entry. Offsets count
from the start of the data.
"""

import functools
import json
from collections.abc import Iterator, Mapping

from cubinet_runtime import header

from .manifest import Image, Manifest

ALIGNMENT = 16  # the driver reads a cubin's ELF structures in place
SECTION = ".cubinet"  # the section of the extension that holds the bundle
EXTENSION = "/_runtime/_native.abi3.so"  # its path in a wheel, after the module's folder


def images_of(manifest: Manifest) -> Iterator[tuple[str, Image]]:
    """Every image, with the symbol that it defines."""
    for kernel in manifest["kernels"].values():
        for signature in kernel["signatures"]:
            for variant in signature["variants"]:
                for image in variant["images"]:
                    yield variant["entry"], image
    for function in manifest["functions"].values():
        for image in function["images"]:
            yield function["name"], image


def pack(manifest: Manifest, code: Mapping[str, bytes]) -> bytes:
    """The bundle of `manifest`, whose images are in `code` under their SHA-256."""
    manifest = json.loads(_json(manifest))  # a copy, made faster than by deepcopy
    data = bytearray()

    def append(piece: bytes) -> int:
        offset = len(data)
        data.extend(piece + bytes(ALIGNMENT - len(piece) % ALIGNMENT))
        return offset

    def directory(entries: Mapping[str, object]) -> str:
        texts = {name: _json(entry) for name, entry in entries.items()}
        return "".join(f" {name}={append(text)},{len(text)}" for name, text in texts.items())

    table_offset = functools.cache(lambda sha256: append(code[sha256]))
    for _, image in images_of(manifest):
        if image["architecture"] != "cpu":
            image["offset"] = append(code[image["sha256"]])
            for cut in image.get("tables", ()):
                cut["offset"] = table_offset(cut["sha256"])
    index = _json(
        {
            **manifest,
            "kernels": directory(manifest["kernels"]),
            "functions": directory(manifest["functions"]),
        }
    )
    index += b" " * (-len(index) % ALIGNMENT)
    return header(len(index), manifest["format"]) + index + data


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
