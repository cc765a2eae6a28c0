"""Get large tables into images without showing them to a compiler.

Compilers take many times a table's size in memory. So a target defines a placeholder of that size,
a tag followed by zeros. It is cut out of the image here, and the loader puts the table there.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from cubinet_runtime.tables import as_text, pieces

from .._model.manifest import Cut
from .._model.program import Table
from .._support.errors import BuildError
from . import Compiled


def tag(table: Table) -> bytes:
    return bytes.fromhex(table.sha256)


def tag_as_text(table: Table) -> bytes:
    """A whole placeholder in PTX, which fills up a short initializer with zeros."""
    return b"".join(as_text(tag(table)))


def cut_out(made: Compiled, tables: Sequence[Table]) -> Compiled:
    """`made` without the placeholders. Its digest and size become those with the tables."""
    code, text, places = made.code, "isa" in made.image, []
    for table in tables:
        head = tag_as_text(table) if text else tag(table)
        length, start = len(head if text else table.data), 0
        while (start := code.find(head, start)) >= 0:
            if code.count(0, start + len(head), start + length) != length - len(head):
                raise BuildError("the compiler has changed the placeholder of a constant table.")
            places.append((start, start + length, table))
            start += length
    if not places:
        return made

    rest, done, cuts = b"", 0, list[Cut]()
    for start, end, table in sorted(places, key=lambda place: place[0]):
        rest, done = rest + code[done:start], end
        size = len(table.data)
        cuts.append({"at": len(rest), "text": text, "sha256": table.sha256, "size": size})
    rest += code[done:]
    contents = {table.sha256: table.data for table in tables}
    digest, size = hashlib.sha256(), 0
    for piece in pieces(rest, cuts, lambda cut: contents[cut["sha256"]]):
        digest.update(piece)
        size += len(piece)
    image = made.image | {"sha256": digest.hexdigest(), "size": size}
    return replace(made, image=image | {"tables": cuts, "stored": len(rest)}, code=rest)
