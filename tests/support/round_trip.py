"""Check that printing loses nothing of any IR that this process or its forks parse."""

import re

from cubinet._ir import parser, tokens


def words(text):
    """Its words in order, less what the printer may move or add: attribute groups and numbers."""
    lines = (line for line in tokens.lines(text) if not line.startswith("attributes "))
    kept = " ".join(line for line in lines if not re.fullmatch(r'"?#?\d+"?:', line))
    return re.findall(r"[^\s\"{}\[\],]+", kept.replace(" addrspace(0)", "").replace("*", " * "))


def check(text, module):
    given, printed = words(text), words(str(module))
    # Spaces around a parenthesis mean nothing.
    if "".join(given) != "".join(printed):
        at = next(n for n, (a, b) in enumerate(zip(given, [*printed, ""], strict=False)) if a != b)
        raise AssertionError(f"printing changed the IR near {' '.join(given[at - 5 : at + 9])}")


def install():
    """Call this before the stages are imported, since they import `parse` by name."""
    parse = parser.parse

    def checked(text):
        module = parse(text)
        if "target datalayout" in text:  # a whole module, and no snippet in another order
            check(text, module)
        return module

    parser.parse = checked
