"""The lexer of the parser: the only place where IR meets a regular expression.

A token is a comma, or a run of words, strings and bracketed groups that belong together. So a
whole type is one token, and so are `bitcast (i8* @a to i32*)` and `@f(i32 1, i32 2)`.
"""

import functools
import re
from collections.abc import Mapping

_DEEPEST_NESTING = 48
_STRING = r'"[^"]*+"'
_GROUP = functools.reduce(
    lambda inner, _: rf'[(\[{{<](?:[^"()\[\]{{}}<>]++|{_STRING}|{inner})*+[)\]}}>]',
    range(_DEEPEST_NESTING),
    "(?!)",
)
_TOKEN = re.compile(
    rf'(?:ptr addrspace(?=\()|[^\s,"()\[\]{{}}<>]++|{_STRING}|{_GROUP}'
    r"| +(?=[(*]|addrspace\(\d+\) ?\*))++|\S"
)
_PIECE = re.compile(rf'[^"(\[{{<]++|{_STRING}|{_GROUP}')
_PLAIN = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")
_SPELLING = re.compile(rf";[^\n]*|[%@]?{_STRING}|[%@]\d+")
_REFERENCE = re.compile(rf"[%@](?:{_STRING}|{_PLAIN.pattern})|!\d+|{_STRING}")
_TYPE = re.compile(
    r"[%{\[<]|(?:i\d+|ptr|void|half|bfloat|float|double|fp128|label|metadata|token)\b"
)
_SPACE_IN_TYPE = re.compile(rf"({_STRING})|(?<=\{{) +| +(?=[}}*])| addrspace\(0\)")
_ADDRESS_SPACE = re.compile(rf"({_STRING})| addrspace\(\d+\)|\b(addrspacecast) ")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")


def lines(text: str) -> list[str]:
    """The lines, with no comments, no line ends inside strings, and one spelling for each name."""
    return [line for raw in _SPELLING.sub(_respell, text).split("\n") if (line := raw.strip())]


def _respell(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] in ';"':
        return "" if text[0] == ";" else text.replace("\n", r"\0A")
    # A number gets a name, because LLVM wants numbered values in order and passes move them.
    return spell(text[0], text[2:-1] if text[1] == '"' else f"#{text[1:]}")


@functools.lru_cache(maxsize=1 << 14)
def spell(sigil: str, bare: str) -> str:
    """`%bare` or `@bare`, in quotes only where LLVM needs them."""
    if sigil == "%" and not bare.isascii():  # as LLVM prints it, so that its copy has this name
        bare = "".join(chr(b) if b < 128 else f"\\{b:02X}" for b in bare.encode())
    return sigil + bare if _PLAIN.fullmatch(bare) else f'{sigil}"{bare}"'


def bare(name: str) -> str:
    """A name without its sigil and quotes."""
    return name[1:].strip('"')


def split(text: str) -> list[list[str]]:
    """The tokens of each comma-separated part."""
    part: list[str] = []
    parts = [part]
    for token in _TOKEN.findall(text):
        if token == ",":
            parts.append(part := [])
        else:
            part.append(token)
    return parts if part or len(parts) > 1 else []


def open_group(token: str) -> tuple[str, list[list[str]]]:
    """What stands before a token's last group, and the parts inside that group."""
    group = _PIECE.findall(token)[-1]
    return token[: -len(group)].rstrip(), split(group[1:-1])


@functools.lru_cache(maxsize=1 << 12)
def as_type(token: str) -> str:
    """The one spelling of a type, or "" if the token is no type."""
    return _SPACE_IN_TYPE.sub(lambda found: found[1] or "", token) if _TYPE.match(token) else ""


def references(text: str) -> list[str]:
    """The symbols, named types and metadata nodes in a constant, a type or a field."""
    return [found for found in _REFERENCE.findall(text) if found[0] != '"']


def substitute(text: str, new: Mapping[str, str]) -> str:
    """`text` with others in place of some of its `references`."""
    return _REFERENCE.sub(lambda found: new.get(found[0], found[0]), text)


def in_one_space(text: str) -> str:
    """A type or a constant with all its pointers in the generic address space."""
    return _ADDRESS_SPACE.sub(lambda found: found[1] or "bitcast " * bool(found[2]), text)


def string_value(token: str) -> bytes:
    """The bytes that `"..."`, `c"..."` or `!"..."` stands for."""
    inside = token[token.index('"') + 1 : -1].encode()
    return _ESCAPE.sub(lambda at: b"\\" if at[1] == b"\\" else bytes([int(at[1], 16)]), inside)


def quoted(value: bytes) -> str:
    """The string that stands for these bytes."""
    letters = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in value)
    return f'"{"".join(letters)}"'
