"""The definitions of large tables, for each kind of image. A program's IR only declares them."""

import re
from collections.abc import Sequence

from ..._ir import tokens
from ..._ir.module import Variable
from ..._ir.parser import parse
from ..._model.program import LinkInput, Table
from ..tables import tag_as_text

_ALIGNMENT = 256


def placeholders(tables: Sequence[Table]) -> list[LinkInput]:
    """For the link of a cubin."""
    lines = [b".version 8.0", b".target sm_50", b".address_size 64"]  # which suits every GPU
    lines += (b".visible " + _placeholder(table) for table in tables)
    return [LinkInput("tables", "ptx", b"\n".join(lines))] if tables else []


def in_ptx(ptx: bytes, tables: Sequence[Table]) -> bytes:
    """With a placeholder for each declaration."""
    for table in tables:
        declaration = rf"^\.extern \.global [^;\n]*\b{table.symbol}\b[^;\n]*;"
        ptx = re.sub(declaration.encode(), _placeholder(table), ptx, flags=re.MULTILINE)
    return ptx


def in_ir(texts: Sequence[str], tables: Sequence[Table]) -> list[str]:
    """For LTO-IR, which cannot be changed afterwards. Several functions may bring one table."""
    modules = [parse(text) for text in texts]
    for table in tables:
        name = f"@{table.symbol}"
        for module in [each for each in modules if name in each.symbols][:1]:
            declared = module.symbols[name]
            assert isinstance(declared, Variable)
            value = f"c{tokens.quoted(table.data)}"
            module.symbols[name] = declared._replace(initializer=value, flags=("linkonce_odr",))
    return list(map(str, modules))


def _placeholder(table: Table) -> bytes:
    head = f".global .align {_ALIGNMENT} .b64 {table.symbol}[{len(table.data) // 8}]"
    return b"%s = {%s};" % (head.encode(), tag_as_text(table))
