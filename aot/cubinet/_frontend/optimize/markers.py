"""Placeholders that Numba emits for us, which each variant expands in its own way.

That is how one lowering serves every variant.
"""

from collections.abc import Sequence

from llvmlite import ir

I1, I8, I32, I64 = (ir.IntType(width) for width in (1, 8, 32, 64))

KEEP = "cubinet:keep"  # the name of an instruction that no pass is to match


def mark(builder: ir.IRBuilder, name: str, returns: ir.Type, args: Sequence[ir.Value]) -> ir.Value:
    """Call the marker `name`. The pass that owns it tells the prover what it means."""
    symbol = f"cubinet:{name}"
    function = builder.module.globals.get(symbol) or ir.Function(
        builder.module, ir.FunctionType(returns, [arg.type for arg in args]), symbol
    )
    return builder.call(function, args)
