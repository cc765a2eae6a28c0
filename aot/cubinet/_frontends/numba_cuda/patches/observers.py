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


@contextmanager
def each_exit(
    raises: Callable[[Any, Any, Any], None], passes_on: Callable[[Any, str], None]
) -> Iterator[None]:
    """Show the builder of each path on which a function ends with an exception.

    `raises` also gets the exception's class and arguments, and `passes_on` the failed callee.
    """
    convention = callconv.MinimalCallConv
    throw, propagate = convention.return_user_exc, convention.return_status_propagate

    def watch_throw(
        self: Any, builder: Any, exc: Any, exc_args: Any = None, *a: Any, **k: Any
    ) -> None:
        raises(builder, exc, exc_args)
        throw(self, builder, exc, exc_args, *a, **k)

    def watch_propagate(self: Any, builder: Any, status: Any) -> None:
        if callee := getattr(status.code, "callee", None):
            passes_on(builder, callee.name)
        propagate(self, builder, status)

    with (
        replaced(convention, "return_user_exc", watch_throw),
        replaced(convention, "return_status_propagate", watch_propagate),
    ):
        yield
