"""Find what other code has registered with Numba, which a kernel can use without naming it."""

import gc
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from numba.cuda import types

from ..sandbox.captured_values import from_toolchain

_LISTS = ("functions", "attributes", "globals", "getattrs", "setattrs", "casts", "constants")


def authors_extensions() -> list[FunctionType]:
    functions = (part for part in _registered_code() if isinstance(part, FunctionType))
    return [function for function in functions if not from_toolchain(function)]


def _registered_code() -> Iterator[object]:
    gc.unfreeze()  # or the search would miss every registry that was made before a freeze
    for registry in gc.get_objects():
        kind = type(registry)
        if kind.__name__ not in ("Registry", "RewriteRegistry") or not from_toolchain(kind):
            continue
        lists = [vars(registry).get(name, ()) for name in _LISTS]
        for entries in (*lists, *vars(registry).get("rewrites", {}).values()):
            for entry in entries:
                for part in entry if isinstance(entry, tuple) else (entry,):
                    yield from _code_within(part)


def _code_within(part: Any) -> Iterator[object]:
    """A template holds its functions as attributes, and a wrapper in its closure."""
    templates = getattr(part, "templates", ()) if isinstance(part, types.Type) else (part,)
    for template in templates:
        members = vars(template).values() if isinstance(template, type) else (template,)
        for member in members:
            function = getattr(member, "__func__", member)
            if isinstance(function, FunctionType):
                yield function
                for cell in function.__closure__ or ():
                    if cell != type(cell)():
                        yield cell.cell_contents
