"""Put large constant tables back into an image. A bundle holds each once, for all its images."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .manifest import Cut

    Bytes = bytes | memoryview

_WORDS_IN_A_LINE = 1024


def pieces(rest: "Bytes", cuts: "list[Cut]", read: "Callable[[Cut], Bytes]") -> "Iterator[Bytes]":
    """The whole image, in order. `rest` is the image without its tables, which `read` gives."""
    start = 0
    for cut in cuts:
        yield rest[start : cut["at"]]
        yield from as_text(read(cut)) if cut["text"] else [read(cut)]
        start = cut["at"]
    yield rest[start:]


def as_text(table: "Bytes") -> "Iterator[bytes]":
    """The lines in which PTX spells an array of 64-bit words."""
    words = memoryview(table).cast("Q")
    for start in range(0, len(words), _WORDS_IN_A_LINE):
        line = ",".join(map(str, words[start : start + _WORDS_IN_A_LINE]))
        yield b",\n" * bool(start) + line.encode()
