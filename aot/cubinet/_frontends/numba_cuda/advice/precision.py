"""Find float64 arithmetic that an author is unlikely to have meant."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from numba.cuda import types
from numba.cuda.core import ir, ir_utils

_DOUBLE = (types.float64, types.complex128)
_SINGLE = (types.float16, types.bfloat16, types.float32, types.complex64)
_OPERATIONS = ("binop", "inplace_binop", "call")


def promotions(lower: Any) -> list[Any]:
    """The statements that compute in float64, unless the function casts to it on purpose."""
    blocks = lower.func_ir.blocks.values()
    assignments = [each for block in blocks for each in block.find_insts(ir.assign_types)]
    if any(_casts_to_double(lower, each.value) for each in assignments):
        return []
    found: dict[str, list[Any]] = {}  # by target, so that no chain of them is followed twice
    for each in assignments:
        if _computes_double(lower, each) and not _is_constant(lower, each.value, found):
            found.setdefault(each.target.name, []).append(each)
    return [each for group in found.values() for each in group]


def is_narrow(arguments: tuple[Any, ...]) -> bool:
    """Whether all floating-point arrays are float32 or narrower. Integers may be indices."""
    elements = set(_elements(arguments))
    return any(kind in elements for kind in _SINGLE) and not any(
        kind in elements for kind in _DOUBLE
    )


def _elements(kinds: Any) -> Iterator[Any]:
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _elements(kind)
        elif isinstance(kind, types.Optional):
            yield from _elements([kind.type])
        elif isinstance(kind, types.Array | types.CPointer):
            yield kind.dtype


def _casts_to_double(lower: Any, value: Any) -> bool:
    callee = lower.typeof(value.func.name) if _is_operation(value) and value.op == "call" else None
    return isinstance(callee, types.NumberClass) and callee.instance_type in _DOUBLE


def _computes_double(lower: Any, assignment: Any) -> bool:
    value = assignment.value
    signature = lower.fndesc.calltypes.get(value) if _is_operation(value) else None
    if signature is None or signature.return_type not in _DOUBLE:
        return False
    # A cast computes nothing, and a device function answers for its own lines.
    callee = lower.typeof(value.func.name) if value.op == "call" else None
    return not isinstance(callee, types.NumberClass | types.Dispatcher)


def _is_operation(value: Any) -> bool:
    return isinstance(value, ir.expr_types) and value.op in _OPERATIONS


def _is_constant(lower: Any, value: Any, varying: Container[str]) -> bool:
    """Such as `2 * math.pi`, which the compiler works out."""
    pending, seen = [value], set[str]()
    while pending:
        value = pending.pop()
        if isinstance(value, ir.const_types + ir.global_types + ir.freevar_types):
            continue
        if not (_is_operation(value) or getattr(value, "op", None) in ("getattr", "unary")):
            return False
        if value.op == "getattr" and value.attr in ("x", "y", "z", "laneid"):  # a thread's position
            return False
        if value.op == "call" and not _is_mathematics(lower.typeof(value.func.name)):
            return False
        names = {variable.name for variable in value.list_vars()} - seen
        if any(name in varying for name in names):
            return False
        seen |= names
        pending += (ir_utils.guard(ir_utils.get_definition, lower.func_ir, name) for name in names)
    return True


def _is_mathematics(callee: Any) -> bool:
    """Whether its result follows from its arguments, which that of `cuda.grid(1)` does not."""
    function = getattr(callee, "typing_key", None)
    return (
        isinstance(callee, types.NumberClass)
        or isinstance(function, np.ufunc)
        or getattr(function, "__module__", None) in ("builtins", "math", "cmath")
    )
