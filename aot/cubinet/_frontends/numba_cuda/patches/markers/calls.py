"""Emit the call of a marker. `_model.markers` says what each one means."""

from collections.abc import Sequence

from llvmlite import ir

from ....._model.markers import PREFIX

I1, I8, I32, I64 = (ir.IntType(width) for width in (1, 8, 32, 64))


def mark(builder: ir.IRBuilder, name: str, returns: ir.Type, args: Sequence[ir.Value]) -> ir.Value:
    """Call the marker `name`. The pass that owns it tells the prover what it means."""
    symbol = PREFIX + name
    function = builder.module.globals.get(symbol) or ir.Function(
        builder.module, ir.FunctionType(returns, [arg.type for arg in args]), symbol
    )
    return builder.call(function, args)
