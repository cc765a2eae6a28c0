"""Let device functions call themselves and each other, with or without signatures.

Numba can call only the very function that it is lowering, or one that is finished. A call to any
other goes here to a symbol of its own, which `finished` then ties to the function.
"""

from typing import Any

from numba.cuda import cgutils, types
from numba.cuda.core import imputils
from numba.cuda.lowering import Lower

from .refusals import refusal

_Key = tuple[Any, ...]  # a function and the types of its arguments

_lowered: dict[_Key, Any] = {}  # Numba's descriptor of each
_awaited: dict[_Key, tuple[str, Any, Any]] = {}  # a symbol, the result's type, and a call's place


def install() -> None:
    start = Lower.pre_lower

    def note_and_start(lower: Any) -> None:
        key = lower.func_ir.func_id.func, *lower.fndesc.argtypes
        _lowered[key] = lower.fndesc
        _, expected, loc = _awaited.get(key, (None, lower.fndesc.restype, None))
        if types.unliteral(expected) != types.unliteral(lower.fndesc.restype):
            raise refusal(
                f"this recursive call was taken to return {expected}, but returns "
                f"{lower.fndesc.restype}. Give the functions signatures in cuda.jit.",
                loc,
            )
        start(lower)

    def call(lower: Any, kind: Any, node: Any, signature: Any) -> Any:
        dispatcher = kind.dispatcher_type.dispatcher
        key = dispatcher.py_func, *signature.args
        if _lowered.get(key) is lower.fndesc:
            # Numba compares names, which differ for a module that is not in `sys.modules`.
            values = lower.fold_call_args(kind, signature, node.args, node.vararg, node.kws)
            return lower.context.call_internal(lower.builder, lower.fndesc, signature, values)
        if signature.args in dispatcher.overloads:
            return lower._lower_call_normal(kind.dispatcher_type, node, signature)
        wanted = f"recursive.{len(_awaited)}", signature.return_type, node.loc
        name, expected, _ = _awaited.setdefault(key, wanted)
        builder, convention = lower.builder, lower.call_conv
        shape = convention.get_function_type(expected, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, shape, name)
        values = lower.fold_call_args(kind, signature, node.args, node.vararg, node.kws)
        status, result = convention.call_function(builder, callee, expected, signature.args, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        sig = signature.replace(return_type=expected)
        result = imputils.fix_returning_optional(lower.context, builder, sig, status, result)
        return lower.context.cast(builder, result, expected, signature.return_type)

    Lower.pre_lower = note_and_start
    Lower._lower_call_RecursiveCall = call


def finished() -> dict[str, str]:
    """For each symbol that stands for a function, the function's own."""
    return {
        name: _lowered[key].llvm_func_name
        for key, (name, *_) in _awaited.items()
        if key in _lowered
    }
