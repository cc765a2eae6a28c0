"""Where a statement is, and whether the author wrote it."""

from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numba
from numba import cuda

_OURS = (Path(numba.__file__).parent, Path(cuda.__file__).parent, Path(__file__).parents[1])

Place = tuple[str, int, CodeType]  # a file, a line, and the function that it is compiled in


def place_of(lower: Any, statement: Any) -> Place:
    return statement.loc.filename, statement.loc.line, lower.func_ir.func_id.func.__code__


@cache
def is_authors(file: str) -> bool:
    return not file.startswith("<") and not any(map(Path(file).is_relative_to, _OURS))
