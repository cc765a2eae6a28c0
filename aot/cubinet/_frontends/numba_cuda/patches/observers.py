"""Look on while Numba lowers a kernel and all that it calls."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from numba.cuda.core import callconv
from numba.cuda.lowering import Lower

from ...._support.patches import replaced


@contextmanager
def one_exception_table() -> Iterator[dict[int, Any]]:
    """Number the exceptions of all functions compiled meanwhile together.

    Numba numbers each function's from 1 and looks a code up in the kernel's table alone, so it
    reports the wrong exception for one that a device function raises.
    """
    helper = callconv._MinimalCallHelper()
    with replaced(callconv.MinimalCallConv, "_make_call_helper", lambda *_: helper):
        yield helper.exceptions


def each_statement(note: Callable[[Any, Any], None]) -> AbstractContextManager[None]:
    """Show `note` each typed statement with its lowerer. Numba keeps none of a callee's."""
    lower_statement = Lower.lower_inst

    def watch(lower: Any, statement: Any) -> None:
        note(lower, statement)
        lower_statement(lower, statement)

    return replaced(Lower, "lower_inst", watch)
