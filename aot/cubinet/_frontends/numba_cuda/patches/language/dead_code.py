"""Keep the stores that Numba takes for dead code.

After it inlines a closure or an overload such as `carray`, Numba drops a store unless it sees that
the array is an argument or is read later. So it drops those through `carray`, a view, a tuple or a
function's result, and those that only another thread reads. NVVM finds the ones that are dead.
"""

from typing import Any

from numba.cuda.core import ir, ir_utils


def install() -> None:
    has_no_side_effect = ir_utils.has_no_side_effect

    def is_pure(value: Any, lives: set[str], calls: Any) -> bool:
        operation = getattr(value, "op", None)
        if operation == "call" and calls.get(value.func.name, [])[:1] == ["log"]:
            return len(value.args) == 1 and not value.kws  # a second argument is `out`
        return operation != "inplace_binop" and bool(has_no_side_effect(value, lives, calls))

    ir_utils.has_no_side_effect = is_pure
    for kind in ir.setitem_types:
        ir_utils.remove_dead_extensions[kind] = _keep


def _keep(store: Any, _lives: set[str], reachable: set[str], *_: Any) -> Any:
    reachable.add(store.target.name)
    return store
