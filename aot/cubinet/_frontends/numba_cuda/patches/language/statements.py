"""Read and edit the statements of Numba's own IR."""

from collections.abc import Callable, Iterator
from typing import Any

from numba.cuda import stubs
from numba.cuda.core import ir

from cubinet_runtime.jit.content_toolchain import from_toolchain

NAMED: Any = (*ir.global_types, *ir.freevar_types, *ir.const_types)  # with a Python value
SETS_ITEM: Any = (*ir.setitem_types, *ir.staticsetitem_types)


def rewrite_after(stage: Any, rewrite: Callable[[Any], None]) -> None:
    """Give `rewrite` the compiler's state after one of its passes, for the author's functions."""
    run_pass = stage.run_pass

    def run(own: Any, state: Any) -> bool:
        changed = run_pass(own, state)
        if not from_toolchain(state.func_ir.func_id.func):
            rewrite(state)
        return bool(changed)

    stage.run_pass = run


def assignments(func_ir: Any) -> Iterator[tuple[Any, Any]]:
    """Each with its block."""
    for block in func_ir.blocks.values():
        yield from ((block, each) for each in list(block.find_insts(ir.assign_types)))


def variables(node: Any) -> list[Any]:
    """Those that a statement or an assigned value reads."""
    if isinstance(node, ir.assign_types):
        return variables(node.value)
    if isinstance(node, (*NAMED, *ir.arg_types)):
        return []
    return [node] if isinstance(node, ir.var_types) else list(node.list_vars())


def drop_unused(func_ir: Any, names: set[str]) -> list[Any]:
    """Remove the assignments to those of `names` that nothing reads, and return their values."""
    blocks, dropped = func_ir.blocks.values(), []
    names = names - {v.name for block in blocks for each in block.body for v in variables(each)}
    for block in blocks:
        body, block.body = block.body, []
        for each in body:
            if isinstance(each, ir.assign_types) and each.target.name in names:
                dropped.append(each.value)
            else:
                block.body.append(each)
    return dropped


def called(value: Any, typemap: Any) -> Any:
    """The built-in that a call names, or a key such as "array.view" for a method."""
    if getattr(value, "op", None) != "call":
        return None
    return getattr(typemap[value.func.name], "typing_key", None)


def is_atomic(function: Any) -> bool:
    return isinstance(function, type) and function in vars(stubs.atomic).values()
