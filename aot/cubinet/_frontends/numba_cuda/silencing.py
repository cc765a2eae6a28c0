"""`# cubinet: ignore[topic]` silences a warning on its line, or on a `def` in that function."""

import linecache
import re
from types import CodeType

_COMMENT = re.compile(r"#\s*cubinet\s*:\s*ignore\b(?:\s*\[([^\]]*)\])?", re.IGNORECASE)


def is_silenced(place: tuple[str, int, CodeType], topic: str) -> bool:
    file, line, code = place
    return any(
        found[1] is None or topic in re.findall(r"\w+", found[1].lower())
        for text in [linecache.getline(file, line), *_heading(code)]
        for found in _COMMENT.finditer(text)
    )


def named(place: tuple[str, int, CodeType]) -> set[str]:
    """The topics that are listed in brackets. Only those excuse a finding of `--check`."""
    file, line, code = place
    texts = [linecache.getline(file, line), *_heading(code)]
    lists = (found[1] or "" for text in texts for found in _COMMENT.finditer(text))
    return set(re.findall(r"\w+", " ".join(lists).lower()))


def comments(code: CodeType) -> list[tuple[int, str]]:
    """Those of a function, counted from its top. They decide its warnings, as its code does."""
    return [(number, text) for number, text in enumerate(lines_of(code)) if _COMMENT.search(text)]


def lines_of(code: CodeType) -> list[str]:
    last = max(end or 0 for _, end, *_ in code.co_positions())
    return linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]


def _heading(code: CodeType) -> list[str]:
    """Its decorators and its `def`."""
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    starts = (number for number, text in enumerate(lines) if text.lstrip().startswith("def "))
    return lines[: 1 if code.co_name == "<lambda>" else next(starts, 0) + 1]
