"""Compile a lambda with line information, wherever it stands.

To find a function's `def`, Numba parses the lines that hold it. Those of a lambda in the
middle of an expression are not Python by themselves.
"""

from typing import Any

from numba.cuda import lowering


def install() -> None:
    find = lowering.get_func_def_lineno

    def first_line(function: Any) -> Any:
        code = function.__code__
        return code.co_firstlineno if code.co_name == "<lambda>" else find(function)

    lowering.get_func_def_lineno = first_line
